// What `nsc` would make: a server's settings under an operator, and .creds files for the users of its one account.

import { nkeys } from "@nats-io/transport-node";

type Keys = ReturnType<typeof nkeys.createUser>;

const encode = (bytes: string | Uint8Array) => Buffer.from(bytes).toString("base64url");

function jwtOf(subject: Keys, issuer: Keys, nats: object) {
  const claims = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...nats, version: 2 } };
  const signed = [{ typ: "JWT", alg: "ed25519-nkey" }, claims].map((part) => encode(JSON.stringify(part))).join(".");
  return `${signed}.${encode(issuer.sign(Buffer.from(signed)))}`;
}

export function createOperator() {
  const [operator, account] = [nkeys.createOperator(), nkeys.createAccount()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const accountJwt = jwtOf(account, operator, { type: "account", limits: { ...unlimited, conn: -1 } });
  return {
    access: `operator: "${jwtOf(operator, operator, { type: "operator" })}"
      resolver: MEMORY
      resolver_preload { ${account.getPublicKey()}: "${accountJwt}" }`,
    createCreds() {
      const user = nkeys.createUser();
      return [
        "-----BEGIN NATS USER JWT-----",
        jwtOf(user, account, { type: "user", ...unlimited }),
        "------END NATS USER JWT------",
        "",
        "-----BEGIN USER NKEY SEED-----",
        new TextDecoder().decode(user.getSeed()),
        "------END USER NKEY SEED------",
        "",
      ].join("\n");
    },
  };
}
