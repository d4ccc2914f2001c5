{{- if .Values.notebook.enabled }}
{{- $pod := dict "root" . "role" "notebook" }}
{{- $env := dict "DASK_SCHEDULER_ADDRESS" (include "lsm.scheduler" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lsm.metadata" $pod | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "lsm.selector" $pod | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lsm.selector" $pod | nindent 8 }}
    spec:
      {{- include "lsm.pod" $pod | nindent 6 }}
        - name: notebooks
          {{- with .Values.notebook.claim }}
          persistentVolumeClaim: {claimName: {{ . | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
      containers:
        - name: notebook
          # On loopback, so the only way in is `kubectl port-forward`.
          args: [jupyter, lab, --ip=127.0.0.1, --port=8888, --no-browser, --ServerApp.root_dir=/notebooks]
          {{- include "lsm.container" (merge (dict "image" .Values.notebook.image "env" $env "mounts" (dict "notebooks" "/notebooks")) $pod) | nindent 10 }}
            - name: JUPYTER_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Values.notebook.tokenSecret | quote }}, key: token}
{{- end }}
