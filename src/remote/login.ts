/**
 * Where a NATS cluster is, and how to be let in. Authentication and TLS are NATS's own.
 * @category Remote
 */
export interface Login {
  /** One URL or several: `nats://` or `tls://` in Node, `ws://` or `wss://` wherever there is a global `WebSocket`. */
  readonly servers: string | readonly string[];
  readonly token?: string | undefined;
  readonly user?: string | undefined;
  readonly pass?: string | undefined;
  /** The text of a `.creds` file. */
  readonly creds?: string | undefined;
  /** Insists on TLS, in Node. Each field is PEM text; `{}` trusts the usual authorities. */
  readonly tls?:
    | { readonly ca?: string | undefined; readonly cert?: string | undefined; readonly key?: string | undefined }
    | undefined;
  /** Replaces `_INBOX` in the subjects that this client listens on, so that permissions can keep others out. */
  readonly inboxPrefix?: string | undefined;
}
