{{- $monitoring := .Values.monitoring }}
{{- $here := printf "namespace=%q" .Release.Namespace }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ $monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {leanagentrl.io/role: coordinator}
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_leanagentrl_io_job], targetLabel: larl_job}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-operator
  labels: {{ $monitoring.labels | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: leanagentrl-operator
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: liveness
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  labels: {{ $monitoring.labels | toJson }}
spec:
  groups:
    - name: leanagentrl
      {{- $window := printf "%ds" (int $monitoring.stalledSeconds) }}
      rules: {{ .Files.Get "files/alerts.yaml" | replace "HERE" $here | replace "WINDOW" $window | fromYamlArray | toJson }}
{{- end }}
{{- if $monitoring.dashboard }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $panels := list }}
{{- range $index, $row := .Files.Get "files/panels.yaml" | fromYamlArray }}
  {{- $top := mul $index 9 }}
  {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "row" "title" $row.row "gridPos" (dict "x" 0 "y" $top "w" 24 "h" 1)) }}
  {{- range $column, $panel := $row.panels }}
    {{- $targets := list }}
    {{- range $legend, $query := $panel.queries }}
      {{- $query = replace "JOB" (printf "%s,larl_job=\"$job\"" $here) $query }}
      {{- $targets = append $targets (dict "refId" (printf "Q%d" (len $targets)) "expr" $query "legendFormat" $legend) }}
    {{- end }}
    {{- $place := dict "x" (mul $column 8) "y" (add1 $top) "w" 8 "h" 8 }}
    {{- $format := dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list }}
    {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "timeseries" "title" $panel.title "datasource" $source "gridPos" $place "fieldConfig" $format "targets" $targets) }}
  {{- end }}
{{- end }}
{{- $sources := dict "name" "source" "type" "datasource" "query" "prometheus" }}
{{- $jobs := dict "name" "job" "type" "query" "datasource" $source "refresh" 2 "query" (printf "label_values(larl_step{%s}, larl_job)" $here) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  labels: {{ merge (dict "grafana_dashboard" "1") $monitoring.labels | toJson }}
data:
  leanagentrl-{{ .Release.Namespace }}.json: {{ dict "title" (printf "leanagentrl: %s" .Release.Namespace) "schemaVersion" 39 "refresh" "1m" "time" (dict "from" "now-24h" "to" "now") "templating" (dict "list" (list $sources $jobs)) "panels" $panels | toJson | quote }}
{{- end }}
