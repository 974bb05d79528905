package mineclawd.relay;

import java.util.List;

/** The client mod's twelve channels, for a mod to register with its loader. */
public final class Channels {
    static final String CLIENT_READY = "mineclawd:client_ready";
    static final String CLIENT_GUI_PREF = "mineclawd:client_gui_pref";
    static final String QUESTION_RESPONSE = "mineclawd:question_response";
    static final String OPEN_CONFIG = "mineclawd:open_config";
    static final String SYNC_BROADCAST_TARGET = "mineclawd:sync_broadcast_target";
    static final String SYNC_ASSISTIVE_TOUCH = "mineclawd:sync_assistive_touch";
    static final String SYNC_DYNAMIC_CONTENT = "mineclawd:sync_dynamic_content";
    static final String OPEN_QUESTION = "mineclawd:open_question";
    static final String OPEN_SESSIONS = "mineclawd:open_sessions";
    static final String OPEN_ASSETS = "mineclawd:open_assets";
    static final String OPEN_HISTORY_BOOK = "mineclawd:open_history_book";
    static final String STREAM_EVENT = "mineclawd:agent_stream_event";

    /** What a client sends, and a mod hands to {@link Relay#clientPacket}. */
    public static final List<String> SERVERBOUND = List.of(CLIENT_READY, CLIENT_GUI_PREF, QUESTION_RESPONSE);

    /** What {@link Game#sendPacket} sends. */
    public static final List<String> CLIENTBOUND = List.of(
            OPEN_CONFIG, SYNC_BROADCAST_TARGET, SYNC_ASSISTIVE_TOUCH, SYNC_DYNAMIC_CONTENT, OPEN_QUESTION,
            OPEN_SESSIONS, OPEN_ASSETS, OPEN_HISTORY_BOOK, STREAM_EVENT);

    private Channels() {}

    /** Whether a client can read this packet. One that it cannot read would disconnect the player. */
    static boolean readableByClient(Frame frame) {
        BodyReader body = frame.reader();
        try {
            switch (frame.channel()) {
                case STREAM_EVENT -> StreamEvent.read(body);
                case SYNC_DYNAMIC_CONTENT, OPEN_QUESTION -> body.string(Limits.TEXT_UNITS);
                case OPEN_SESSIONS, OPEN_ASSETS -> body.string(Limits.SCREEN_UNITS);
                case OPEN_HISTORY_BOOK -> body.optionalStrings(Limits.SCREEN_UNITS);
                case OPEN_CONFIG -> body.optionalStrings(Limits.NAME_UNITS, Limits.TEXT_UNITS);
                case SYNC_BROADCAST_TARGET -> body.optionalStrings(Limits.NAME_UNITS);
                case SYNC_ASSISTIVE_TOUCH -> { }
                default -> {
                    return false;
                }
            }
            return true;
        } catch (Goodbye malformed) {
            return false;
        }
    }
}
