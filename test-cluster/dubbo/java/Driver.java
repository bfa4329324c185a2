import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.common.extension.ExtensionLoader;
import org.apache.dubbo.common.utils.NetUtils;
import org.apache.dubbo.common.utils.UrlUtils;
import org.apache.dubbo.registry.Registry;
import org.apache.dubbo.registry.RegistryFactory;

/** Holds one registry of Dubbo 2.7 or 3. It speaks the line protocol of ../../drivers, with its own commands. */
public final class Driver {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final PrintStream OUTPUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  private static Registry registry;

  public static void main(String[] args) throws Exception {
    System.setOut(System.err);
    // Dubbo finds its own address by probing the machine's interfaces, and no setting makes it take loopback.
    Field localAddress = NetUtils.class.getDeclaredField("LOCAL_ADDRESS");
    localAddress.setAccessible(true);
    localAddress.set(null, InetAddress.getLoopbackAddress());

    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode command = JSON.readTree(line);
      try {
        send(Map.of("id", command.get("id"), "result", run(command)));
      } catch (RuntimeException error) {
        error.printStackTrace();
        send(Map.of("id", command.get("id"), "error", error.toString()));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private static void send(Map<String, Object> message) {
    OUTPUT.println(JSON.valueToTree(message).toString());
  }

  private static List<String> texts(List<URL> urls) {
    List<String> texts = new ArrayList<>();
    for (URL url : urls) texts.add(url.toFullString());
    return texts;
  }

  private static List<URL> parse(JsonNode texts) {
    List<URL> urls = new ArrayList<>();
    for (JsonNode text : texts) urls.add(URL.valueOf(text.asText()));
    return urls;
  }

  private static Object run(JsonNode command) {
    String op = command.get("op").asText();
    List<URL> urls = parse(command.get("urls"));
    URL url = urls.get(0);
    switch (op) {
      case "connect":
        registry = ExtensionLoader.getExtensionLoader(RegistryFactory.class).getAdaptiveExtension().getRegistry(url);
        return true;
      case "register":
        registry.register(url);
        return true;
      case "unregister":
        registry.unregister(url);
        return true;
      case "subscribe":
        registry.subscribe(url, heard -> send(Map.of("listener", command.get("listener"), "value", texts(heard))));
        return true;
      case "format":
        return texts(urls);
      case "match":
        List<URL> records = parse(command.get("records"));
        List<Boolean> verdicts = new ArrayList<>();
        for (int i = 0; i < urls.size(); i++) verdicts.add(UrlUtils.isMatch(urls.get(i), records.get(i)));
        return verdicts;
      default:
        throw new IllegalArgumentException("unknown command " + op);
    }
  }
}
