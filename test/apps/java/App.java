import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** What both Java apps do around their election. They take the flags and log the events of test/apps/client-go. */
final class App {
  /** Sends a merge patch to a ConfigMap in the pod's namespace. */
  interface Patcher {
    void patch(String configMap, String patch) throws Exception;
  }

  final String namespace = System.getenv("POD_NAMESPACE");
  final String pod = System.getenv("POD_NAME");
  final String lock;
  private final Map<String, String> flags = new HashMap<>();

  App(String[] args) {
    for (String arg : args) {
      String[] pair = arg.substring("--".length()).split("=", 2);
      flags.put(pair[0], pair[1]);
    }
    lock = flags.get("locks");
    Runtime.getRuntime().addShutdownHook(new Thread(this::drain));
  }

  Duration duration(String flag) {
    return Duration.parse("PT" + flags.get(flag));
  }

  /** The first call of a JVM takes seconds, so it is made before the app counts as started. */
  void start(Patcher patcher) throws Exception {
    patcher.patch("writes-" + lock, "{}");
    log("started", "");
  }

  /** Returns at once, since the libraries call it on a thread that they need. */
  void lead(Patcher patcher) {
    log("leading", "");
    new Thread(() -> write(patcher)).start();
  }

  void lost() {
    log("lost", "");
    exit(1);
  }

  private void write(Patcher patcher) {
    for (int n = 1; ; n++) {
      try {
        patcher.patch("writes-" + lock, "{\"data\":{\"pod\":\"%s\",\"n\":\"%d\"}}".formatted(pod, n));
      } catch (Exception error) {
        log("write-refused", error.toString());
      }
      sleep(Duration.ofMillis(200));
    }
  }

  private void drain() {
    log("sigterm", "");
    sleep(duration("drain"));
    exit(0);
  }

  // System.exit would block once the shutdown hook runs.
  private static void exit(int code) {
    log("exit", "");
    Runtime.getRuntime().halt(code);
  }

  private static void log(String event, String error) {
    String text = error.replaceAll("[\"\\\\\\p{Cntrl}]", " ");
    System.out.println("{\"msg\":\"%s\",\"error\":\"%s\"}".formatted(event, text));
  }

  private static void sleep(Duration time) {
    try {
      Thread.sleep(time);
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }
}
