// An OAuth server with oidc-provider's own pages, which take any name and password.
// It accepts on the loopback socket that the test hands it as descriptor 3.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [issuer, callback, secret] = process.argv.slice(2);

const provider = new Provider(issuer, {
  clients: [{
    client_id: "wardrik",
    client_secret: secret,
    redirect_uris: [callback],
    grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
  }],
  features: { deviceFlow: { enabled: true } },
  pkce: { required: () => true },
  // It revokes the whole grant if a refresh token comes a second time.
  rotateRefreshToken: true,
});

createServer(provider.callback()).listen({ fd: 3 });
