package mineclawd.relay;

import java.io.IOException;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.HexFormat;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManager;
import javax.net.ssl.X509TrustManager;

/** Trusts the one certificate with a given SHA-256, in place of an authority and a host name. */
final class PinnedTls implements X509TrustManager {
    private final String pin;

    private PinnedTls(String pin) {
        this.pin = pin;
    }

    static Socket secure(Socket socket, BridgeFile server) throws IOException {
        try {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, new TrustManager[] {new PinnedTls(server.pin())}, null);
            var secured = (SSLSocket) context.getSocketFactory()
                    .createSocket(socket, server.host(), server.port(), true);
            secured.startHandshake();
            return secured;
        } catch (GeneralSecurityException error) {
            throw new IOException("this Java cannot use TLS: " + error, error);
        }
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String authType) throws CertificateException {
        try {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(chain[0].getEncoded());
            if (!HexFormat.of().formatHex(digest).equalsIgnoreCase(pin)) {
                throw new CertificateException("the server's certificate is not the one in bridge.properties");
            }
        } catch (NoSuchAlgorithmException error) {
            throw new CertificateException(error);
        }
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String authType) throws CertificateException {
        throw new CertificateException("a relay accepts no connections");
    }

    @Override
    public X509Certificate[] getAcceptedIssuers() {
        return new X509Certificate[0];
    }
}
