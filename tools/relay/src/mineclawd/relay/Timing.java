package mineclawd.relay;

/** Every wait of the relay, in ms. Tests use shorter ones. */
record Timing(int handshake, int pingAfter, int giveUpAfter, int firstRetry, int longestRetry, int stalledGame) {
    static final Timing STANDARD = new Timing(5_000, 15_000, 45_000, 100, 5_000, 10_000);
}
