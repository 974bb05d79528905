package mineclawd.relay;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.List;
import java.util.Map;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** The three frames in which each end proves that it knows the secret, and what the relay says of its game. */
record Handshake(Map<String, String> facts, List<String> methods) {
    private static final int VERSION = 1;
    private static final int NONCE_BYTES = 32;
    private static final int PROOF_BYTES = 32;
    private static final String HMAC = "HmacSHA256";

    void perform(Link link, BridgeFile server) throws IOException {
        BodyReader challenge = step(link, "bridge:challenge");
        int highestVersion = challenge.varInt();
        byte[] serverNonce = challenge.bytes(NONCE_BYTES);
        if (highestVersion < VERSION) {
            throw new Goodbye(Goodbye.UNSUPPORTED_VERSION, "this relay needs version " + VERSION);
        }
        byte[] relayNonce = new byte[NONCE_BYTES];
        new SecureRandom().nextBytes(relayNonce);
        link.send(hello(server.game(), relayNonce, proof("relay", server, serverNonce, relayNonce)));
        byte[] claimed = step(link, "bridge:welcome").bytes(PROOF_BYTES);
        if (!MessageDigest.isEqual(claimed, proof("server", server, serverNonce, relayNonce))) {
            throw new Goodbye(Goodbye.AUTH_FAILED, "the server does not know this game's secret");
        }
    }

    Frame hello(String game, byte[] nonce, byte[] proof) {
        BodyWriter body = new BodyWriter().varInt(VERSION).string(game, Limits.NAME_UNITS).bytes(nonce).bytes(proof);
        body.varInt(facts.size());
        facts.forEach((key, value) -> body.string(key, Limits.NAME_UNITS).string(value, Limits.LABEL_UNITS));
        body.varInt(methods.size());
        methods.forEach(method -> body.string(method, Limits.NAME_UNITS));
        return body.toFrame(Relay.CONSOLE, "bridge:hello");
    }

    static byte[] proof(String role, BridgeFile server, byte[] serverNonce, byte[] relayNonce) {
        try {
            Mac mac = Mac.getInstance(HMAC);
            mac.init(new SecretKeySpec(server.secret().getBytes(US_ASCII), HMAC));
            mac.update(role.getBytes(US_ASCII));
            mac.update(serverNonce);
            mac.update(relayNonce);
            return mac.doFinal(server.game().getBytes(UTF_8));
        } catch (GeneralSecurityException error) {
            throw new IllegalStateException("every Java has " + HMAC, error);
        }
    }

    private static BodyReader step(Link link, String channel) throws IOException {
        Frame frame = link.receive();
        if (!frame.channel().equals(channel) || !frame.player().equals(Relay.CONSOLE)) {
            throw Goodbye.malformed("the handshake's next step is " + channel + " with the nil UUID");
        }
        return frame.reader();
    }
}
