# Runs `lease-handoff inject` on a chart's output. It needs Helm 4, a POSIX shell, and the CLI on the PATH.
#
#   helm plugin install manifests/helm-plugin
#   helm upgrade --install NAME CHART --post-renderer lease-handoff --post-renderer-args --election=enabled
apiVersion: v1
type: postrenderer/v1
name: lease-handoff
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    # Helm splits a command at spaces, which a path may hold, but not its arguments.
    - command: sh
      args: ['${HELM_PLUGIN_DIR}/post-render']
