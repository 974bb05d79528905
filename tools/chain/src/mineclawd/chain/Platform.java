package mineclawd.chain;

/** A game version with a loader: the play state's packet IDs, and how the loader wraps a body. */
enum Platform {
    FABRIC("1.20.1"),
    FORGE("1.20.1"),
    NEOFORGE("1.21.1");

    record Payload(String channel, byte[] body) {}

    static final int COMMAND = 0x04;
    private static final String FORGE_CHANNEL = "architectury:network";

    final String minecraft;
    /** Whether it has the configuration state, and text components as NBT. */
    final boolean modern;
    final int chatMessage;
    final int serverboundPayload;
    final int clientboundPayload;
    final int enterWorld;
    final int systemChat;

    Platform(String minecraft) {
        this.minecraft = minecraft;
        modern = minecraft.equals("1.21.1");
        chatMessage = modern ? 0x06 : 0x05;
        serverboundPayload = modern ? 0x12 : 0x0D;
        clientboundPayload = modern ? 0x19 : 0x17;
        enterWorld = modern ? 0x2B : 0x28;
        systemChat = modern ? 0x6C : 0x64;
    }

    Packet wrap(String channel, byte[] body) {
        Packet packet = new Packet().putVarInt(clientboundPayload);
        return switch (this) {
            case FABRIC -> packet.putString(channel).put(body);
            case FORGE -> packet.putString(FORGE_CHANNEL).putString(channel).put(body);
            case NEOFORGE -> packet.putString(channel).putSized(new Packet().putSized(body).bytes());
        };
    }

    /** Reads a custom payload after its packet ID. Other mods' payloads come back as they are. */
    Payload unwrap(Packet packet) {
        String channel = packet.string();
        if (this == FORGE && channel.equals(FORGE_CHANNEL)) {
            return new Payload(packet.string(), packet.rest());
        }
        if (this == NEOFORGE && channel.startsWith("mineclawd:")) {
            return new Payload(channel, new Packet(packet.sized()).sized());
        }
        return new Payload(channel, packet.rest());
    }
}
