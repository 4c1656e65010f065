import { spawn } from "node:child_process";

const RECOVERY =
  "A person can run `modegate doctor` to find the fault, `modegate init` to repair the set-up, " +
  "or `modegate uninstall` to remove it.";

// Runs one of Modegate's commands on a JSON message. Resolves to what it printed.
function run(command, message, cwd, seconds) {
  return new Promise((resolve, reject) => {
    // The `timeout` option would keep the host alive for that long, if the program is missing.
    const signal = AbortSignal.timeout(seconds * 1000);
    const options = { cwd, signal, killSignal: "SIGKILL", windowsHide: true };
    const child = spawn(command[0], command.slice(1), options);
    const unreachable = (why) => new Error(`Modegate cannot be reached (${why}). ${RECOVERY}`);
    let printed = "";
    let complaint = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (printed += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (complaint += text));
    child.on("error", (error) => reject(unreachable(error.message)));
    child.on("close", (status, killer) => {
      if (status === 0) resolve(printed.trim());
      else if (complaint.trim()) reject(new Error(complaint.trim()));
      else reject(unreachable(killer ?? `exit status ${status}`));
    });
    child.stdin.on("error", () => {}); // It ended before reading, which `close` reports.
    child.stdin.end(JSON.stringify(message));
  });
}

// Resolves to the hook's answer, or to `{ failure }`, which must deny a tool call.
async function askHook(payload) {
  try {
    const seconds = SETTINGS.seconds[payload.hook_event_name];
    return JSON.parse((await run(SETTINGS.hook, payload, payload.cwd, seconds)) || "{}");
  } catch (error) {
    const garbled = `Modegate's answer cannot be read. ${RECOVERY}`;
    return { failure: error instanceof SyntaxError ? garbled : error.message };
  }
}
