package shop;

import com.alibaba.cloud.nacos.registry.NacosRegistration;
import com.alibaba.cloud.nacos.registry.NacosServiceRegistry;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.client.loadbalancer.LoadBalanced;
import org.springframework.cloud.context.config.annotation.RefreshScope;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestTemplate;

/** An ordinary Spring Cloud Alibaba application. Its name decides whether it is called or calls. */
@SpringBootApplication
public class Shop {
  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }

  @Bean
  @LoadBalanced
  RestTemplate byServiceName() {
    return new RestTemplate();
  }

  @RestController
  @RefreshScope
  public static class Greeting {
    @Value("${greeting:}")
    private String text;

    @GetMapping("/greeting")
    public String text() {
      return text;
    }
  }

  @RestController
  record Routes(RestTemplate client, NacosServiceRegistry registry, NacosRegistration self) {
    @GetMapping("/port")
    String port() {
      return String.valueOf(self.getPort());
    }

    @GetMapping("/call/{service}")
    String call(@PathVariable("service") String service) {
      return client.getForObject("http://" + service + "/port", String.class);
    }

    /** Makes the same call as the actuator's serviceregistry endpoint. */
    @PostMapping("/status/{status}")
    void setStatus(@PathVariable("status") String status) {
      registry.setStatus(self, status);
    }
  }
}
