# Built from deploy/Dockerfile, and pushed to a registry of yours. Another image that is named just
# lsm-cloud-SOMETHING is taken from the same registry, with the same tag unless it has its own.
image:
  repository: lsm-cloud
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# Names of existing Secrets, whose keys (AWS_ACCESS_KEY_ID, ...) join the environment of the
# workers, the jobs and the notebook. The scheduler gets none.
secrets: []
# Plain settings for the same pods, such as AWS_ENDPOINT_URL or AWS_DEFAULT_REGION.
env: {}
serviceAccount:
  annotations: {}  # for a cloud role in place of keys

tls:
  # A Secret with ca.crt, tls.crt and tls.key. Without one, the first install makes its own.
  existingSecret: ""
  days: 1825

scheduler:
  port: 8786
  httpPort: 8787  # the workers answer their probe on this port too
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}
  placement: {}  # nodeSelector, tolerations, affinity, priorityClassName

worker:
  replicas: 2  # without autoscaling
  port: 8788
  resources:
    # One thread a CPU.
    limits: {cpu: 2, memory: 4Gi}
  scratch: 10Gi
  # How long a worker that is to be removed may take to finish its running tasks.
  graceSeconds: 300
  placement: {}

# Needs KEDA in the cluster.
autoscaling:
  enabled: false
  minReplicas: 0
  maxReplicas: 16
  idleSeconds: 300
  kedaNamespace: keda

# All traffic is denied but that between our own pods, DNS, KEDA's polling, and `egress`.
networkPolicy:
  enabled: true
  # Where workers, jobs and the notebook may connect: HTTPS, but not to link-local addresses.
  egress:
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports:
        - {protocol: TCP, port: 443}

# The pod that runs `lsm run`. It plans; the workers do the work.
job:
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 4Gi}
  retries: 4
  deadlineSeconds: 86400
  placement: {}

# By name. Each has:
#   config:    the text of a study.yaml, with URLs for paths; or give the file with --set-file
#   run:       true for a Job at each install and upgrade
#   schedule:  a cron expression (UTC) for updates
#   prepare:   {image, command, env, secrets}, a container that runs before the Job and each update
#   accept:    the number of the revision whose Job publishes a map that was held back
studies: {}

notebook:
  enabled: false
  image: ""        # such as lsm-cloud-notebook, built with --build-arg EXTRA=jupyterlab
  tokenSecret: ""  # an existing Secret with the key `token`
  claim: ""        # an existing PersistentVolumeClaim for notebooks; else they go with the pod
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 4Gi}
  placement: {}
