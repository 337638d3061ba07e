// Preloaded into a server so that it accepts on the loopback socket that the
// test hands it as descriptor 3, and not on every interface.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (...args) {
  return listen.call(this, { fd: 3 }, args.at(-1));
};
