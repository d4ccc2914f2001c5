{{- if .Values.studies }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lsm.metadata" (dict "root" . "name" "studies") | nindent 2 }}
data:
  {{- range $name, $study := .Values.studies }}
  {{ $name }}.yaml: {{ include "lsm.study" (dict "name" $name "config" $study.config) | toJson }}
  {{- end }}
{{- end }}
{{- range $name, $study := .Values.studies }}
{{- /* A value may outlive its upgrade, so `accept` holds only for the revision that it names. */}}
{{- $accept := eq (int $study.accept) $.Release.Revision }}
{{- if or $study.run $accept }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so each revision has its own. */}}
  {{- include "lsm.metadata" (dict "root" $ "role" "job" "name" (printf "%s-r%d" $name $.Release.Revision)) | nindent 2 }}
spec:
  {{- include "lsm.job" (dict "root" $ "name" $name "accept" $accept "prepare" (and (not $accept) $study.prepare)) | nindent 2 }}
{{- end }}
{{- if $study.schedule }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "lsm.metadata" (dict "root" $ "role" "job" "name" $name) | nindent 2 }}
spec:
  schedule: {{ $study.schedule | quote }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      {{- include "lsm.job" (dict "root" $ "name" $name "prepare" $study.prepare) | nindent 6 }}
{{- end }}
{{- end }}
