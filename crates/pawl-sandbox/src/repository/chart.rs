//! A stand-in for Rancher's Helm chart, with the real one's names and value keys.

use anyhow::Result;
use serde_json::json;

use super::archive::tar;
use crate::release::Release;

const VALUES: &str = "replicas: 3\nimage:\n  repository: rancher/rancher\n  pullPolicy: IfNotPresent\n";

/// The release's name, followed by the chart's unless it holds that already.
const HELPERS: &str = r#"{{- define "fullname" }}
{{- $chart := .Values.nameOverride | default .Chart.Name }}
{{- contains $chart .Release.Name | ternary .Release.Name (print .Release.Name "-" $chart) }}
{{- end }}
"#;

const DEPLOYMENT: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "fullname" . }}
  labels: {app: {{ include "fullname" . }}}
  {{- if lt (int .Values.replicas) 0 }}
  annotations:
    management.cattle.io/scale-available: {{ sub 0 (int .Values.replicas) | quote }}
  {{- end }}
spec:
  {{- if gt (int .Values.replicas) 0 }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {app: {{ include "fullname" . }}}
  template:
    metadata:
      labels: {app: {{ include "fullname" . }}}
    spec:
      containers:
        - name: rancher
          {{- $tag := coalesce .Values.rancherImageTag .Values.image.tag .Chart.AppVersion }}
          image: {{ printf "%s:%s" (coalesce .Values.rancherImage .Values.image.repository) $tag | quote }}
          imagePullPolicy: {{ coalesce .Values.rancherImagePullPolicy .Values.image.pullPolicy }}
          env:
            - {name: CATTLE_NAMESPACE, value: {{ .Release.Namespace }}}
            {{- with .Values.features }}
            - {name: CATTLE_FEATURES, value: {{ quote . }}}
            {{- end }}
"#;

/// The value `failRender` is the stand-in's own. It fails every upgrade with an error that quotes the password.
const SECRET: &str = r#"{{- if and .Release.IsUpgrade .Values.failRender }}
{{- fail (printf "%s (bootstrapPassword %s)" .Values.failRender .Values.bootstrapPassword) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-secret
data:
  bootstrapPassword: {{ .Values.bootstrapPassword | default "" | b64enc | quote }}
"#;

/// The real chart always has this hook. Here the value `preUpgradeHook` turns it on, since it needs the stand-ins.
const HOOK: &str = r#"{{- if .Values.preUpgradeHook }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "fullname" . }}-pre-upgrade
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  managedBy: sandbox.pawl/hooks
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: hook, image: "rancher/shell:{{ .Chart.AppVersion }}"}
{{- end }}
"#;

/// The packaged chart of a release's Rancher.
pub fn rancher_chart(release: &Release) -> Result<Vec<u8>> {
    let metadata = json!({
        "apiVersion": "v2", "name": release.rancher_chart_name, "version": release.rancher.trim_start_matches('v'),
        "appVersion": release.rancher, "kubeVersion": release.rancher_kube_version,
    });
    crate::helm::gzip(&tar(&[
        ("rancher/Chart.yaml", serde_saphyr::to_string(&metadata)?.as_bytes()),
        ("rancher/values.yaml", VALUES.as_bytes()),
        ("rancher/templates/_helpers.tpl", HELPERS.as_bytes()),
        ("rancher/templates/hook.yaml", HOOK.as_bytes()),
        ("rancher/templates/deployment.yaml", DEPLOYMENT.as_bytes()),
        ("rancher/templates/secret.yaml", SECRET.as_bytes()),
    ])?)
}
