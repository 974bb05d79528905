/**
 * Links a Minecraft server to mineclawd-net.
 *
 * <p>A mod implements {@link mineclawd.relay.Game}, starts a {@link mineclawd.relay.Relay} and tells it what
 * players do. Three daemon threads do the rest: one dials and reads, one writes, and one keeps time.
 */
package mineclawd.relay;
