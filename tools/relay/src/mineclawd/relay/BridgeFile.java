package mineclawd.relay;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Properties;

/** What the server wrote to {@code mineclawd/bridge.properties}. The pin is empty without TLS. */
record BridgeFile(String host, int port, String game, String secret, String pin, String placeholders) {
    static Path path(Path gameDir) {
        return gameDir.resolve("mineclawd").resolve("bridge.properties");
    }

    static BridgeFile read(Path gameDir) throws IOException {
        Path path = path(gameDir);
        Properties values = new Properties();
        try {
            values.load(new StringReader(Files.readString(path).replace("\uFEFF", "")));
            return new BridgeFile(
                    required(values, "host"),
                    port(required(values, "port")),
                    required(values, "game"),
                    required(values, "secret"),
                    values.getProperty("tls_sha256", "").strip(),
                    values.getProperty("placeholders", "auto").strip());
        } catch (NoSuchFileException missing) {
            throw new IOException(path + " is missing: run `mineclawd-net serve --game-dir` on this game", missing);
        } catch (IOException | IllegalArgumentException error) {
            throw new IOException(path + " is of no use: " + error, error);
        }
    }

    /** Leaves the secret out. */
    @Override
    public String toString() {
        return host + " port " + port;
    }

    private static String required(Properties values, String key) {
        String value = values.getProperty(key, "").strip();
        if (value.isEmpty()) {
            throw new IllegalArgumentException("it has no " + key);
        }
        return value;
    }

    private static int port(String text) {
        if (!text.matches("[0-9]{1,5}") || Integer.parseInt(text) > 0xFFFF) {
            throw new IllegalArgumentException(text + " is not a port");
        }
        return Integer.parseInt(text);
    }
}
