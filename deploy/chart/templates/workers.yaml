{{- $pod := dict "root" . "role" "worker" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lsm.metadata" $pod | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  # A run refuses workers of another version, so old and new should not mix.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "lsm.selector" $pod | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lsm.selector" $pod | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ .Values.worker.graceSeconds }}
      {{- include "lsm.pod" $pod | nindent 6 }}
      containers:
        - name: worker
          # A `command` would pass over the image's entrypoint, which brings the compiled kernels.
          args:
            - dask
            - worker
            - {{ include "lsm.scheduler" . }}
            - --name=$(POD_NAME)
            - --host=$(POD_IP)
            - --worker-port={{ .Values.worker.port }}
            - --nthreads=$(CPU_LIMIT)
            - --memory-limit=$(MEMORY_LIMIT)
            - --dashboard-address=$(POD_IP):{{ .Values.scheduler.httpPort }}
            - --no-dashboard
            - --no-nanny
            - --preload=lsm_cloud.engine.process
          ports:
            - {name: dask, containerPort: {{ .Values.worker.port }}}
            - {name: http, containerPort: {{ .Values.scheduler.httpPort }}}
          # A worker that is silent for five minutes has hung. A busy one still answers.
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 20
            periodSeconds: 30
            failureThreshold: 10
          lifecycle:
            preStop:
              exec:
                # Kubernetes expands no variable in a hook.
                command: [sh, -c, 'python -m lsm_cloud.engine.retire {{ include "lsm.scheduler" . }} "$POD_NAME"']
          {{- include "lsm.container" $pod | nindent 10 }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: CPU_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
            - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "lsm.metadata" $pod | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ .Release.Name }}-worker}
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  pollingInterval: 10
  cooldownPeriod: {{ .Values.autoscaling.idleSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # The queue is empty for a moment between any two passes over the tiles.
        scaleDown:
          stabilizationWindowSeconds: {{ .Values.autoscaling.idleSeconds }}
          policies: [{type: Percent, value: 50, periodSeconds: 60}]
  triggers:
    - type: metrics-api
      metadata:
        url: http://{{ include "lsm.schedulerHost" . }}:{{ .Values.scheduler.httpPort }}/backlog
        valueLocation: tasks
        # A run keeps up to eight tasks a thread queued, so workers are added while tiles remain.
        targetValue: {{ mul 2 .Values.worker.resources.limits.cpu | quote }}
{{- end }}
