package mineclawd.relay;

import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** A way to act on the game that a mod may offer in {@link Game#methods}. */
@FunctionalInterface
public interface Method {
    /** Reloads data packs and scripts, and completes when that has finished. */
    String RELOAD = "reload";
    /** Sends every player the command tree again. The value is the number of players. */
    String SYNC_COMMAND_TREE = "sync_command_tree";
    /** A root command's name on each line. */
    String LIST_COMMANDS = "list_commands";
    /** A mod on each line: its ID, name, version and any links, with tabs between. */
    String LIST_MODS = "list_mods";
    /** Takes {@code item}, {@code block} or {@code fluid}, then an ID. Gives {@code key=value} lines, or fails. */
    String DESCRIBE_ID = "describe_id";
    /** The player's dimension, position, game mode and held item, as {@code key=value} lines. */
    String DESCRIBE_PLAYER = "describe_player";

    /** Starts on the game thread, once the deadline and level are checked, and may complete on any thread. */
    CompletionStage<Result> start(UUID player, int level, List<String> arguments) throws Exception;

    /** A method that has its result when it returns. */
    static Method immediate(Immediate method) {
        return (player, level, arguments) -> CompletableFuture.completedFuture(method.run(player, level, arguments));
    }

    /** See {@link Method#immediate}. */
    @FunctionalInterface
    interface Immediate {
        Result run(UUID player, int level, List<String> arguments) throws Exception;
    }
}
