package mineclawd.relay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static mineclawd.relay.Check.equal;
import static mineclawd.relay.Check.that;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The golden vectors, from the folder in the system property {@code vectors}. */
final class VectorTest {
    private static final Pattern ENTRY = Pattern.compile("\"([^\"]+)\": \"([^\"]*)\"");
    private static final List<String> READ_BY_RELAY =
            List.of("bridge:ping", "bridge:pong", "bridge:call", "bridge:chat", "bridge:await_chat",
                    "bridge:suggestions");

    private record Vector(Map<String, String> values) {
        String get(String key) {
            return values.get(key);
        }

        byte[] bytes(String key) {
            return HexFormat.of().parseHex(get(key));
        }

        boolean refused() {
            return values.containsKey("error");
        }

        boolean canonical() {
            return !values.containsKey("canonical");
        }
    }

    private interface Test {
        void run(Vector vector) throws Exception;
    }

    private VectorTest() {}

    static void types(Rig rig) throws IOException {
        each("types", vector -> {
            BodyReader in = new BodyReader(vector.bytes("hex"));
            BodyWriter out = new BodyWriter();
            Object value = switch (vector.get("type")) {
                case "VarInt" -> in.varInt();
                case "U8" -> in.u8();
                case "Bool" -> in.bool();
                case "Str(64)" -> in.string(64);
                case "List<Str(64)>" -> String.join(",", in.strings(64));
                default -> throw new AssertionError("a new type");
            };
            that(!vector.refused(), "it was accepted");
            equal(decode(vector.get("value")), value.toString());
            switch (vector.get("type")) {
                case "VarInt" -> out.varInt((Integer) value);
                case "U8" -> out.u8((Integer) value);
                case "Str(64)" -> out.string((String) value, 64);
                default -> {
                    return;
                }
            }
            equal(vector.canonical(), Arrays.equals(vector.bytes("hex"), out.toBytes()));
        });
    }

    static void frames(Rig rig) throws IOException {
        each("frames", vector -> {
            Frame frame;
            try {
                frame = read(vector.bytes("hex"), Integer.parseInt(vector.get("limit")));
            } catch (EOFException waiting) {
                equal("true", vector.get("incomplete"));
                return;
            }
            that(vector.get("player") != null, "it was accepted");
            equal(UUID.fromString(vector.get("player")), frame.player());
            equal(decode(vector.get("channel")), frame.channel());
            equal(vector.bytes("body"), frame.body());
            equal(vector.canonical(), Arrays.equals(vector.bytes("hex"), Rig.encode(frame)));
        });
    }

    static void handshakes(Rig rig) throws IOException {
        each("handshake", vector -> {
            BridgeFile file = new BridgeFile("", 0, decode(vector.get("game")), vector.get("secret"), "", "");
            byte[] nonce = vector.bytes("relay_nonce");
            for (String role : List.of("relay", "server")) {
                equal(vector.bytes(role + "_proof"), Handshake.proof(role, file, vector.bytes("server_nonce"), nonce));
            }
            Frame hello = new Handshake(Map.of(), List.of()).hello(file.game(), nonce, vector.bytes("relay_proof"));
            equal(vector.bytes("hello"), Rig.encode(hello));
        });
    }

    static void onlyGoodBodiesReachAClient(Rig rig) throws IOException {
        each("bodies", vector -> equal(
                Channels.CLIENTBOUND.contains(vector.get("channel")) && !vector.refused(),
                Channels.readableByClient(new Frame(Rig.ALEX, vector.get("channel"), vector.bytes("hex")))));
    }

    static void onlyBadBridgeBodiesCostTheLink(Rig rig) throws IOException {
        rig.writeFile();
        rig.start();
        each("bodies", vector -> {
            if (READ_BY_RELAY.contains(vector.get("channel"))) {
                rig.admit();
                rig.send(new Frame(Rig.ALEX, vector.get("channel"), vector.bytes("hex")));
                rig.socket.getOutputStream().write(new BodyWriter().varInt(Integer.MAX_VALUE).toBytes());
                Frame frame = rig.next();
                while (!frame.channel().equals(Goodbye.CHANNEL)) {
                    frame = rig.next();
                }
                equal(vector.refused() ? vector.get("error") : "too_large", Goodbye.read(frame.reader()).code);
            }
        });
    }

    static void results(Rig rig) throws IOException {
        each("bodies", vector -> {
            if (vector.get("channel").equals("bridge:result") && !vector.refused() && vector.canonical()) {
                String lines = vector.get("field.lines");
                Result result = new Result(
                        Result.Status.values()[Integer.parseInt(vector.get("field.status"))],
                        Integer.parseInt(vector.get("field.value")),
                        lines.isEmpty()
                                ? List.of() : Arrays.stream(lines.split(",", -1)).map(VectorTest::decode).toList());
                equal(vector.bytes("hex"),
                        Calls.resultFrame(Rig.ALEX, Integer.parseInt(vector.get("field.id")), result).body());
            }
        });
    }

    private static void each(String file, Test test) throws IOException {
        List<Vector> vectors = Files.readAllLines(Path.of(System.getProperty("vectors"), file + ".json")).stream()
                .filter(line -> line.startsWith("{"))
                .map(line -> new Vector(ENTRY.matcher(line).results()
                        .collect(Collectors.toMap(entry -> entry.group(1), entry -> entry.group(2)))))
                .toList();
        that(!vectors.isEmpty(), "no vectors in " + file);
        for (Vector vector : vectors) {
            try {
                test.run(vector);
            } catch (Goodbye refusal) {
                that(refusal.code.equals(vector.get("error")), vector.get("name") + ": " + refusal);
            } catch (Exception | AssertionError error) {
                throw new AssertionError(vector.get("name"), error);
            }
        }
    }

    private static Frame read(byte[] bytes, int limit) throws IOException {
        return Frame.read(new DataInputStream(new ByteArrayInputStream(bytes)), limit);
    }

    private static String decode(String text) {
        return URLDecoder.decode(text, UTF_8);
    }
}
