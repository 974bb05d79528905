package mineclawd.chain;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Locale;
import java.util.UUID;
import mineclawd.relay.Relay;

/**
 * Stands between one Minecraft client and an offline-mode server on loopback, and does there what a relay mod does.
 * It is for tests only. Arguments: the gameDir, a {@link Platform}, the server's port. It prints its own port.
 */
public final class Proxy {
    private static final int LOGIN_SUCCESS = 0x02;
    private static final int SET_COMPRESSION = 0x03;

    private final Platform platform;
    private final Connection client;
    private final Connection server;
    private final ProxiedGame game;
    private final Relay relay;
    /** Null until the player is in the world. */
    private volatile UUID player;

    private Proxy(Path gameDir, Platform platform, Connection client, Connection server) {
        this.platform = platform;
        this.client = client;
        this.server = server;
        game = new ProxiedGame(platform, client, server);
        relay = Relay.start(gameDir, game);
    }

    public static void main(String[] arguments) throws IOException {
        InetAddress loopback = InetAddress.getByName("127.0.0.1");
        Platform platform = Platform.valueOf(arguments[1].toUpperCase(Locale.ROOT));
        try (ServerSocket listener = new ServerSocket(0, 1, loopback)) {
            System.out.println("listening " + listener.getLocalPort());
            Connection client = new Connection(listener.accept());
            Connection server = new Connection(new Socket(loopback, Integer.parseInt(arguments[2])));
            Proxy proxy = new Proxy(Path.of(arguments[0]), platform, client, server);
            new Thread(() -> proxy.exitAfter(proxy::fromClient)).start();
            proxy.exitAfter(proxy::fromServer);
        }
    }

    private interface Pump {
        void run() throws IOException;
    }

    private void exitAfter(Pump pump) {
        try {
            pump.run();
        } catch (IOException | RuntimeException end) {
            game.log("The connection has ended: " + end);
        }
        relay.stop().join();
        System.exit(0);
    }

    private void fromServer() throws IOException {
        Packet success = passLogin();
        ByteBuffer uuid = ByteBuffer.wrap(success.take(16));
        UUID id = new UUID(uuid.getLong(), uuid.getLong());
        while (true) {
            Packet packet = server.read();
            // The configuration state's IDs are all lower than this one.
            if (player == null && packet.varInt() == platform.enterWorld) {
                relay.playerJoined(id, success.string());
                player = id;
            }
            client.write(packet);
        }
    }

    private Packet passLogin() throws IOException {
        while (true) {
            Packet packet = server.read();
            int id = packet.varInt();
            if (id == SET_COMPRESSION) {
                int threshold = packet.varInt();
                server.compressFrom(threshold);
                client.announceCompression(packet, threshold);
            } else {
                client.write(packet);
            }
            if (id == LOGIN_SUCCESS) {
                return packet;
            }
        }
    }

    private void fromClient() throws IOException {
        while (true) {
            Packet packet = client.read();
            if (player == null) {
                server.write(packet);
            } else {
                game.execute(() -> {
                    if (!takenByRelay(packet)) {
                        server.write(packet);
                    }
                });
            }
        }
    }

    private boolean takenByRelay(Packet packet) {
        int id = packet.varInt();
        if (id == platform.serverboundPayload) {
            Platform.Payload payload = platform.unwrap(packet);
            relay.clientPacket(player, payload.channel(), payload.body());
            return payload.channel().startsWith("mineclawd:");
        }
        if (id == Platform.COMMAND) {
            return relay.playerTyped(player, packet.string());
        }
        return id == platform.chatMessage && relay.playerChatted(player, packet.string());
    }
}
