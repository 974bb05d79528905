package mineclawd.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.Reader;
import java.net.Socket;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import mineclawd.relay.Game;
import mineclawd.relay.Relay;
import mineclawd.relay.Result;
import mineclawd.relay.Scripts;

/**
 * A pretend game for {@code mineclawd-net conformance relay}, which takes the orders in {@code protocol/control.md}.
 * Its argument is the gameDir. It uses only the library's public API, as a mod does.
 */
public final class TestHost implements Game {
    private final Executor gameThread = Executors.newSingleThreadExecutor(task -> {
        Thread thread = new Thread(task, "game");
        thread.setDaemon(true);
        return thread;
    });
    private final Map<UUID, Integer> levels = new HashMap<>();
    private final PrintStream reports;
    private volatile Relay relay;

    private TestHost(PrintStream reports) {
        this.reports = reports;
    }

    public static void main(String[] arguments) throws IOException {
        Path gameDir = Path.of(arguments[0]);
        Properties control = new Properties();
        try (Reader file = Files.newBufferedReader(gameDir.resolve("mineclawd").resolve("control.properties"))) {
            control.load(file);
        }
        try (Socket runner = new Socket(control.getProperty("host"), Integer.parseInt(control.getProperty("port")))) {
            runner.setTcpNoDelay(true);
            TestHost host = new TestHost(new PrintStream(runner.getOutputStream(), true, UTF_8));
            host.execute(() -> host.relay = Relay.start(gameDir, host));
            new BufferedReader(new InputStreamReader(runner.getInputStream(), UTF_8)).lines()
                    .map(line -> Arrays.stream(line.split(" ", -1)).map(field -> URLDecoder.decode(field, UTF_8))
                            .toList())
                    .forEach(order -> host.execute(() -> host.obey(order)));
        }
    }

    private void obey(List<String> order) {
        if (order.get(0).equals("stall")) {
            report("ok");
            long end = System.nanoTime() + Long.parseLong(order.get(1)) * 1_000_000;
            while (end - System.nanoTime() > 0) {
                LockSupport.parkNanos(end - System.nanoTime());
            }
        } else if (order.get(0).equals("script")) {
            Scripts.request(Relay.CONSOLE.toString(), order.get(1), order.get(2));
            report("ok");
        } else {
            report(act(order.get(0), UUID.fromString(order.get(1)), order.subList(2, order.size()))
                    ? "ok" : "unsupported");
        }
    }

    private boolean act(String verb, UUID player, List<String> fields) {
        switch (verb) {
            case "join" -> {
                levels.put(player, Integer.valueOf(fields.get(1)));
                relay.playerJoined(player, fields.get(0));
            }
            case "leave" -> relay.playerLeft(player);
            case "level" -> levels.put(player, Integer.valueOf(fields.get(0)));
            case "packet" -> relay.clientPacket(player, fields.get(0), HexFormat.of().parseHex(fields.get(1)));
            case "type" -> type(player, fields.get(0));
            // What a mod has in hand when its command runs that way is the whole input, which the library refuses.
            case "indirect" -> type(player, "execute as @s run " + fields.get(0));
            case "say" -> {
                if (!relay.playerChatted(player, fields.get(0))) {
                    report("said", player, fields.get(0));
                }
            }
            case "complete" -> relay.suggest(player, fields.get(0)).thenAccept(found -> {
                List<Object> line = new ArrayList<>(List.of("suggestions", player, found.start()));
                line.addAll(found.options());
                report(line.toArray());
            });
            default -> {
                return false;
            }
        }
        return true;
    }

    private void type(UUID player, String line) {
        if (player.equals(Relay.CONSOLE)) {
            relay.consoleTyped("Server", line);
        } else {
            relay.playerTyped(player, line);
        }
    }

    private void report(Object... fields) {
        reports.print(Arrays.stream(fields)
                .map(field -> URLEncoder.encode(field.toString(), UTF_8))
                .collect(Collectors.joining(" ", "", "\n")));
    }

    @Override
    public void execute(Runnable task) {
        gameThread.execute(task);
    }

    @Override
    public Map<String, String> facts() {
        return Map.of("minecraft", "1.20.1", "loader", "test host", "placeholders", "true");
    }

    @Override
    public int permissionLevel(UUID player) {
        return levels.getOrDefault(player, 0);
    }

    @Override
    public void sendPacket(UUID player, String channel, byte[] body) {
        report("packet", player, channel, HexFormat.of().formatHex(body));
    }

    @Override
    public void sendChat(UUID player, String component, String plain) {
        report("chat", player, plain);
    }

    @Override
    public void restylePlaceholders(String json) {
        // The runner asks for the body, which is the text behind its size as a VarInt.
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        byte[] text = json.getBytes(UTF_8);
        int size = text.length;
        for (; size >= 0x80; size >>>= 7) {
            body.write(size | 0x80);
        }
        body.write(size);
        body.writeBytes(text);
        sendPacket(Relay.CONSOLE, "mineclawd:sync_dynamic_content", body.toByteArray());
    }

    @Override
    public Result runCommand(UUID player, int level, String command) {
        report("ran", player, level, command);
        String[] words = command.split(" ", 3);
        if (words.length < 3 || !words[0].equals("conformance")) {
            return Result.failed(List.of("Unknown command"));
        }
        String[] rest = words[2].split(" ", 2);
        return switch (words[1]) {
            case "echo" -> Result.done(Integer.parseInt(rest[0]), List.of(rest[1]));
            case "fail" -> Result.failed(List.of(words[2]));
            case "flood" -> Result.done(0, Collections.nCopies(
                    Integer.parseInt(rest[0]), Character.toString(0x1F600).repeat(Integer.parseInt(rest[1]))));
            case "nest" -> {
                type(player, words[2]);
                yield Result.done(0, List.of());
            }
            default -> Result.failed(List.of("Unknown command"));
        };
    }

    @Override
    public void log(String line) {
        System.err.println(line);
    }
}
