// Runs an emulator of Slack's Web API on a free loopback port, and prints its address.
import { createEmulator } from "emulate";

const emulator = await createEmulator({ service: "slack", port: 0, hostname: "127.0.0.1" });
console.log(emulator.url.replace("localhost", "127.0.0.1"));
