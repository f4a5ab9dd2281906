import io.kubernetes.client.custom.V1Patch;
import io.kubernetes.client.extended.leaderelection.LeaderElectionConfig;
import io.kubernetes.client.extended.leaderelection.LeaderElector;
import io.kubernetes.client.extended.leaderelection.resourcelock.LeaseLock;
import io.kubernetes.client.openapi.apis.CoreV1Api;
import io.kubernetes.client.openapi.models.V1ConfigMap;
import io.kubernetes.client.util.ClientBuilder;
import io.kubernetes.client.util.PatchUtils;

/** A stock elector on the official Java client. */
final class Main {
  public static void main(String[] args) throws Exception {
    var app = new App(args);
    var client = ClientBuilder.cluster().build();
    var core = new CoreV1Api(client);
    App.Patcher patcher =
        (name, patch) ->
            PatchUtils.patch(
                V1ConfigMap.class,
                () -> core.patchNamespacedConfigMap(name, app.namespace, new V1Patch(patch)).buildCall(null),
                V1Patch.PATCH_FORMAT_JSON_MERGE_PATCH,
                client);
    var config =
        new LeaderElectionConfig(
            new LeaseLock(app.namespace, app.lock, app.pod, client),
            app.duration("lease-duration"),
            app.duration("renew-deadline"),
            app.duration("retry-period"));

    app.start(patcher);
    new LeaderElector(config).run(() -> app.lead(patcher), app::lost);
  }
}
