// Searches SparkX, then follows an answer's events as they come. It needs Java 11 or later, and no library.
//
//   SPARKX_KEY=sx-... java Ask.java "How much annual leave do staff get?"

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.stream.Collectors;
import java.util.stream.Stream;

public class Ask {
    static final String URL = System.getenv().getOrDefault("SPARKX_URL", "http://127.0.0.1:8189");
    // By default Java asks to upgrade to HTTP/2, which SparkX does not speak.
    static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    public static void main(String[] args) throws Exception {
        String question = quoted(args[0]);
        post("/api/v1/search", "{\"query\": " + question + ", \"top_k\": 3}").forEach(System.out::println);
        post("/api/v1/ask", "{\"question\": " + question + ", \"stream\": true}")
                .filter(line -> !line.isEmpty())
                .forEach(System.out::println);
    }

    static Stream<String> post(String route, String json) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(URI.create(URL + route))
                .header("Authorization", "Bearer " + System.getenv("SPARKX_KEY"))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json))
                .build();
        HttpResponse<Stream<String>> reply = CLIENT.send(request, HttpResponse.BodyHandlers.ofLines());
        if (reply.statusCode() != 200) {
            throw new IOException(reply.statusCode() + " " + reply.body().collect(Collectors.joining()));
        }
        return reply.body();
    }

    // A real program would leave this to its JSON library.
    static String quoted(String text) {
        return text.chars()
                .mapToObj(c -> c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", c) : "" + (char) c)
                .collect(Collectors.joining("", "\"", "\""));
    }
}
