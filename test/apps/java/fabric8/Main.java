import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderCallbacks;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderElectionConfigBuilder;
import io.fabric8.kubernetes.client.extended.leaderelection.resourcelock.LeaseLock;

/** A stock elector on the fabric8 client. */
final class Main {
  public static void main(String[] args) throws Exception {
    var app = new App(args);
    var client = new KubernetesClientBuilder().build();
    var configMaps = client.configMaps().inNamespace(app.namespace);
    App.Patcher patcher =
        (name, patch) -> configMaps.withName(name).patch(PatchContext.of(PatchType.JSON_MERGE), patch);
    var config =
        new LeaderElectionConfigBuilder()
            .withName(app.lock)
            .withLock(new LeaseLock(app.namespace, app.lock, app.pod))
            .withLeaseDuration(app.duration("lease-duration"))
            .withRenewDeadline(app.duration("renew-deadline"))
            .withRetryPeriod(app.duration("retry-period"))
            .withLeaderCallbacks(new LeaderCallbacks(() -> app.lead(patcher), app::lost, leader -> {}))
            .build();

    app.start(patcher);
    client.leaderElector().withConfig(config).build().run();
  }
}
