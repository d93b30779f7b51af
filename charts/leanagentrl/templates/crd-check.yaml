{{- /*
Helm installs the CRD once, and never upgrades or deletes it, so no release can take the jobs with it.
An operator that is ahead of the CRD could write no status, so the upgrade is refused until the CRD has every
field that this chart's has. A later CRD passes.
*/}}
{{- $shipped := .Files.Get "crds/leanagentrljobs.yaml" | fromYaml }}
{{- with lookup $shipped.apiVersion $shipped.kind "" $shipped.metadata.name }}
{{- $fields := (first .spec.versions).schema.openAPIV3Schema.properties }}
{{- $needed := (first $shipped.spec.versions).schema.openAPIV3Schema.properties }}
{{- if ne (mergeOverwrite (deepCopy $needed) $fields | toJson) (toJson $fields) }}
{{- fail "the cluster's CRD is older than this chart; first run: helm show crds CHART | kubectl apply --server-side --force-conflicts -f -" }}
{{- end }}
{{- end }}
