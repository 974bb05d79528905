package mineclawd.chain;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import mineclawd.relay.Game;
import mineclawd.relay.Relay;
import mineclawd.relay.Result;

/** The game as a proxy sees it: one operator, and a server that can only be sent that player's packets. */
final class ProxiedGame implements Game {
    private static final int NBT_STRING = 8;
    /** A 1.20.1 command's timestamp, salt, signatures and acknowledgements, all zero. */
    private static final byte[] UNSIGNED = new byte[8 + 8 + 1 + 1 + 3];
    private static final byte[] NOT_ACTION_BAR = {0};

    private final Executor gameThread = Executors.newSingleThreadExecutor();
    private final Platform platform;
    private final Connection client;
    private final Connection server;

    ProxiedGame(Platform platform, Connection client, Connection server) {
        this.platform = platform;
        this.client = client;
        this.server = server;
    }

    @Override
    public void execute(Runnable task) {
        gameThread.execute(task);
    }

    @Override
    public Map<String, String> facts() {
        return Map.of("minecraft", platform.minecraft, "loader", platform.name().toLowerCase(Locale.ROOT));
    }

    @Override
    public int permissionLevel(UUID player) {
        return 4;
    }

    @Override
    public void sendPacket(UUID player, String channel, byte[] body) {
        client.write(platform.wrap(channel, body));
    }

    @Override
    public void sendChat(UUID player, String component, String plain) {
        if (!player.equals(Relay.CONSOLE)) {
            Packet packet = new Packet().putVarInt(platform.systemChat);
            client.write((platform.modern ? packet.put(nbt(plain)) : packet.putString(component)).put(NOT_ACTION_BAR));
        }
    }

    /** From outside the game there is no lowering the level or capturing the output. */
    @Override
    public Result runCommand(UUID player, int level, String command) {
        Packet packet = new Packet().putVarInt(Platform.COMMAND).putString(command);
        server.write(platform.modern ? packet : packet.put(UNSIGNED));
        return Result.done(1, List.of());
    }

    @Override
    public void log(String line) {
        System.out.println(line);
    }

    private static byte[] nbt(String text) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (DataOutputStream out = new DataOutputStream(bytes)) {
            out.writeByte(NBT_STRING);
            out.writeUTF(text);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return bytes.toByteArray();
    }
}
