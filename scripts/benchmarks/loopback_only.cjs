// Loaded before promptfoo, which reports "telemetry disabled" to its makers when it is disabled.
const net = require("node:net");

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [options] = args.flat();
  if (options.host === "127.0.0.1") return connect.apply(this, args);
  process.nextTick(() => this.destroy(new Error("the benchmark reaches only its own server")));
  return this;
};
