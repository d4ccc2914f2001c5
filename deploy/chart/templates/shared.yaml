apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lsm.metadata" (dict "root" . "name" "store") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lsm.metadata" (dict "root" . "name" "dask") | nindent 2 }}
data:
  dask.yaml: |
    distributed:
      comm:
        require-encryption: true
        default-scheme: tls
        tls:
          ca-file: /etc/lsm/tls/ca.crt
          {{- range list "scheduler" "worker" "client" }}
          {{ . }}: {cert: /etc/lsm/tls/tls.crt, key: /etc/lsm/tls/tls.key}
          {{- end }}
      scheduler:
        # The HTTP port has no login, so it tells only of health and of the number of tasks.
        http: {routes: [distributed.http.health, lsm_cloud.engine.backlog]}
      worker:
        http: {routes: [distributed.http.health]}
        profile: {enabled: false}
        # Tiles go to the store and results are small, so pausing would free no memory.
        memory: {target: false, spill: false, pause: false}
{{- if not .Values.tls.existingSecret }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "lsm.metadata" (dict "root" . "name" "tls") | nindent 2 }}
{{- with lookup "v1" "Secret" .Release.Namespace (include "lsm.tlsSecret" .) }}
data: {{ toJson .data }}
{{- else }}
{{- $days := int .Values.tls.days }}
{{- $authority := genCA (printf "%s authority" .Release.Name) $days }}
{{- $signed := genSignedCert .Release.Name nil (list (include "lsm.schedulerHost" .)) $days $authority }}
data:
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $signed.Cert }}
  tls.key: {{ b64enc $signed.Key }}
{{- end }}
{{- end }}
