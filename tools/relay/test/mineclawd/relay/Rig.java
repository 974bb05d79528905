package mineclawd.relay;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.BooleanSupplier;

/** A relay between a hand-driven server on loopback and a game whose thread is the test's own. */
class Rig implements Game {
    static final UUID ALEX = new UUID(1, 1);
    static final UUID SAM = new UUID(2, 2);

    final Path gameDir = Files.createTempDirectory("mineclawd-relay");
    final BlockingQueue<Runnable> tasks = new LinkedBlockingQueue<>();
    final Map<UUID, Integer> levels = new ConcurrentHashMap<>(Map.of(ALEX, 4));
    final Map<String, Method> methods = new HashMap<>();
    final List<String> log = new CopyOnWriteArrayList<>();
    /** What the relay has done to the game. */
    final List<String> effects = new ArrayList<>();
    Timing timing = new Timing(Check.PATIENCE_MS, 60_000, 60_000, 5, 20, Check.PATIENCE_MS);
    String secret = "0123456789abcdef";
    ServerSocket listener = listen();
    Relay relay;
    Socket socket;
    private DataInputStream in;

    Rig() throws IOException {}

    static ServerSocket listen() throws IOException {
        ServerSocket listener = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"));
        listener.setSoTimeout(Check.PATIENCE_MS);
        return listener;
    }

    /** Starts the relay with Alex online, and goes through its handshake and replay. */
    void link() throws IOException {
        writeFile();
        start();
        relay.playerJoined(ALEX, "Alex");
        admit();
        expect("bridge:join");
    }

    void start() {
        relay = Relay.start(gameDir, this, timing);
    }

    void writeFile() throws IOException {
        writeFile("host=127.0.0.1\nport=" + listener.getLocalPort() + "\ngame=test\nsecret=" + secret + "\n");
    }

    void writeFile(String text) throws IOException {
        Files.createDirectories(BridgeFile.path(gameDir).getParent());
        Files.move(Files.writeString(gameDir.resolve("new"), text), BridgeFile.path(gameDir),
                StandardCopyOption.ATOMIC_MOVE);
    }

    void accept() throws IOException {
        hangUp();
        socket = listener.accept();
        socket.setSoTimeout(Check.PATIENCE_MS);
        socket.setTcpNoDelay(true);
        in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
    }

    /** Drops any link, takes the next and shakes hands. Returns the hello, read as far as its facts. */
    BodyReader admit() throws IOException {
        accept();
        byte[] nonce = new byte[32];
        send(Relay.CONSOLE, "bridge:challenge", new BodyWriter().varInt(1).bytes(nonce));
        BodyReader hello = expect("bridge:hello").reader();
        Check.equal(List.of(1, "test"), List.of(hello.varInt(), hello.string(64)));
        byte[] relayNonce = hello.bytes(32);
        BridgeFile known = new BridgeFile("", 0, "test", secret, "", "");
        Check.equal(Handshake.proof("relay", known, nonce, relayNonce), hello.bytes(32));
        send(Relay.CONSOLE, "bridge:welcome",
                new BodyWriter().bytes(Handshake.proof("server", known, nonce, relayNonce)));
        return hello;
    }

    void hangUp() throws IOException {
        if (socket != null) {
            socket.close();
        }
    }

    void send(UUID player, String channel, BodyWriter body) throws IOException {
        send(body.toFrame(player, channel));
    }

    void send(Frame frame) throws IOException {
        socket.getOutputStream().write(encode(frame));
    }

    static byte[] encode(Frame frame) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        frame.write(bytes);
        return bytes.toByteArray();
    }

    void call(UUID player, int id, int limitMs, int level, String method, String... arguments) throws IOException {
        BodyWriter body = new BodyWriter().varInt(id).varInt(limitMs).u8(level).string(method, 64)
                .varInt(arguments.length);
        List.of(arguments).forEach(argument -> body.string(argument, Limits.SCREEN_UNITS));
        send(player, "bridge:call", body);
    }

    Frame next() throws IOException {
        return Frame.read(in, Limits.FRAME_BYTES);
    }

    Frame expect(String channel) throws IOException {
        Frame frame = next();
        Check.equal(channel, frame.channel());
        return frame;
    }

    void expectGoodbye(String code) throws IOException {
        Check.equal(code, Goodbye.read(expect(Goodbye.CHANNEL).reader()).code);
        Check.equal(-1, in.read());
    }

    Result expectResult(int id) throws IOException {
        BodyReader body = expect("bridge:result").reader();
        Check.equal(id, body.varInt());
        return new Result(Result.Status.values()[body.u8()], body.varInt(), body.strings(Limits.TEXT_UNITS));
    }

    /** Waits until the relay has read all that was sent, and checks that it has sent nothing else. */
    void sync() throws IOException {
        send(Relay.CONSOLE, "bridge:ping", new BodyWriter().varInt(77));
        Check.equal(77, expect("bridge:pong").reader().varInt());
    }

    /** Acts as the game thread until a marker, sent after all else, comes through. Returns the effects. */
    List<String> play() throws IOException, InterruptedException {
        send(Relay.CONSOLE, Channels.SYNC_DYNAMIC_CONTENT, new BodyWriter().string("marker", 64));
        playUntil(() -> effects.remove("restyle marker"));
        List<String> seen = List.copyOf(effects);
        effects.clear();
        return seen;
    }

    void playUntil(BooleanSupplier done) throws InterruptedException {
        Check.eventually(() -> {
            Runnable task = tasks.poll();
            if (task != null) {
                task.run();
            }
            return done.getAsBoolean();
        });
    }

    void close() throws IOException {
        listener.close();
        hangUp();
        if (relay != null) {
            relay.stop().join();
        }
        for (Path path : List.of(BridgeFile.path(gameDir), BridgeFile.path(gameDir).getParent(), gameDir)) {
            Files.deleteIfExists(path);
        }
    }

    @Override
    public void execute(Runnable task) {
        tasks.add(task);
    }

    @Override
    public int permissionLevel(UUID player) {
        return levels.getOrDefault(player, 0);
    }

    @Override
    public void sendPacket(UUID player, String channel, byte[] body) {
        if (channel.equals(Channels.STREAM_EVENT)) {
            StreamEvent event = StreamEvent.read(new BodyReader(body));
            if (event.text().equals("throw")) {
                throw new IllegalStateException("the loader refused");
            }
            effects.add(name(player) + " " + event.requestId() + " " + event.type());
        } else {
            effects.add(name(player) + " " + channel);
        }
    }

    @Override
    public void sendChat(UUID player, String component, String plain) {
        effects.add(name(player) + " sees " + plain);
    }

    @Override
    public Result runCommand(UUID player, int level, String command) {
        effects.add(name(player) + " at " + level + " runs " + command);
        return Result.done(0, List.of("ran"));
    }

    @Override
    public Map<String, Method> methods() {
        return methods;
    }

    @Override
    public Map<String, String> facts() {
        return Map.of("minecraft", "1.20.1");
    }

    @Override
    public void restylePlaceholders(String json) {
        effects.add("restyle " + json);
    }

    @Override
    public void log(String line) {
        log.add(line);
    }

    private static String name(UUID player) {
        return Map.of(ALEX, "Alex", SAM, "Sam", Relay.CONSOLE, "console").get(player);
    }
}
