{{/* What all pods share. A template that takes a dict wants `root`, and the `role` of the pod. */}}

{{- define "lsm.selector" -}}
app.kubernetes.io/name: {{ .root.Chart.Name }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "lsm.metadata" -}}
name: {{ .root.Release.Name }}-{{ .name | default .role }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "lsm.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* A container's image. A bare `lsm-cloud-...` lies beside the main one, and shares its tag. */}}
{{- define "lsm.image" -}}
{{- $main := .root.Values.image -}}
{{- $tag := $main.tag | default .root.Chart.AppVersion -}}
{{- if not .image -}}
{{ $main.repository }}:{{ $tag }}
{{- else if regexMatch "^lsm-cloud-[^/]*$" .image -}}
{{ regexFind "^.*/" $main.repository }}{{ .image }}{{ if not (contains ":" .image) }}:{{ $tag }}{{ end }}
{{- else -}}
{{ .image }}
{{- end -}}
{{- end }}

{{/* The text of the study `name`, whose `config` is text or a mapping. */}}
{{- define "lsm.study" -}}
{{- if kindIs "string" .config -}}
{{- $store := (fromYaml .config).store | default "" | toString -}}
{{- if or (not (regexMatch "^[a-z0-9]+://[^?]+$" $store)) (regexMatch "://[^/]*:.*@" $store) -}}
{{- fail (printf "studies.%s.config must be the text of a study whose `store` is a URL with no password or signature. For a file, use --set-file." .name) -}}
{{- end -}}
{{ .config }}
{{- else -}}
{{- if regexMatch `"(true|false)":` (toJson .config) -}}
{{- fail (printf "studies.%s.config has a key such as y, n or on, which Helm reads as true or false. Give the study as text, with `config: |`, or as a file, with --set-file." .name) -}}
{{- end -}}
{{ toYaml .config }}
{{- end -}}
{{- end }}

{{- define "lsm.schedulerHost" -}}
{{ .Release.Name }}-scheduler.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "lsm.scheduler" -}}
tls://{{ include "lsm.schedulerHost" . }}:{{ .Values.scheduler.port }}
{{- end }}

{{- define "lsm.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" .Release.Name) }}
{{- end }}

{{/* A pod's settings, ending in its volumes, to which a caller may add. */}}
{{- define "lsm.pod" -}}
{{- $own := index .root.Values .role -}}
{{- if ne .role "scheduler" }}
serviceAccountName: {{ .root.Release.Name }}-store
{{- end }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with $own.placement }}
{{ toYaml . }}
{{- end }}
volumes:
  - name: scratch
    emptyDir: {sizeLimit: {{ $own.scratch | default "10Gi" | quote }}}
  - name: dask
    configMap: {name: {{ .root.Release.Name }}-dask}
  - name: tls
    secret: {secretName: {{ include "lsm.tlsSecret" .root | quote }}, defaultMode: 0440}
{{- end }}

{{/*
A container's settings, ending in its environment, to which a caller may add. It may be given an
`image`, more `env` and `secrets`, more `mounts` (volume: path), and `guest` to get no certificate.
*/}}
{{- define "lsm.container" -}}
{{- $values := .root.Values -}}
{{- $stores := ne .role "scheduler" -}}
image: {{ include "lsm.image" . | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
resources: {{ toJson (index $values .role).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  {{- if not .guest }}
  - {name: dask, mountPath: /etc/lsm/dask, readOnly: true}
  - {name: tls, mountPath: /etc/lsm/tls, readOnly: true}
  {{- end }}
  {{- range $name, $path := .mounts }}
  - {name: {{ $name }}, mountPath: {{ $path }}}
  {{- end }}
{{- with $stores | ternary (concat $values.secrets (.secrets | default list)) list }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ . | quote }}}
  {{- end }}
{{- end }}
env:
  {{- /* dask supplies the parallelism, and a library would count the node's cores as its own. */}}
  {{- $env := dict "HOME" "/tmp" "DASK_CONFIG" "/etc/lsm/dask" "OMP_NUM_THREADS" "1" "OPENBLAS_NUM_THREADS" "1" }}
  {{- range $name, $value := mergeOverwrite $env ($stores | ternary $values.env dict) (.env | default dict) }}
  - {name: {{ $name | quote }}, value: {{ $value | quote }}}
  {{- end }}
{{- end }}

{{/* The Job that runs the study `name`. With `prepare`, that container goes first. It may `accept`. */}}
{{- define "lsm.job" -}}
{{- $job := dict "root" .root "role" "job" -}}
backoffLimit: {{ int .root.Values.job.retries }}
activeDeadlineSeconds: {{ int .root.Values.job.deadlineSeconds }}
podFailurePolicy:
  rules:
    # Bad input stays bad, and a map that was held back needs a person, so neither is tried again.
    - action: FailJob
      onExitCodes: {containerName: run, operator: In, values: [2]}
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
template:
  metadata:
    labels:
      {{- include "lsm.selector" $job | nindent 6 }}
  spec:
    restartPolicy: Never
    {{- include "lsm.pod" $job | nindent 4 }}
      - name: studies
        configMap: {name: {{ .root.Release.Name }}-studies}
    {{- with .prepare }}
    initContainers:
      - name: prepare
        command: {{ toJson .command }}
        {{- include "lsm.container" (merge (dict "guest" true) (pick . "image" "env" "secrets") $job) | nindent 8 }}
    {{- end }}
    containers:
      - name: run
        args: [lsm, run, /etc/lsm/studies/{{ .name }}.yaml, --scheduler, {{ include "lsm.scheduler" .root | quote }}{{ if .accept }}, --accept{{ end }}]
        terminationMessagePolicy: FallbackToLogsOnError
        {{- include "lsm.container" (merge (dict "mounts" (dict "studies" "/etc/lsm/studies")) $job) | nindent 8 }}
{{- end }}
