import { defineConfig } from "vite";

/** Cross-origin isolation gives the page shared memory, and so threads. */
const headers = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

export default defineConfig({ server: { headers } });
