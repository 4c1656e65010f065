// opencode takes every export for a plugin, so there is only this one.
export const Modegate = async ({ client, directory }) => {
  const created = new Set(); // sessions that began in this process
  const roots = new Map(); // session -> a promise of its top session, once the hook knows both
  const guidance = new Map(); // session -> its part of the system prompt
  const turns = new Map(); // session -> a mark that changes with each request to the model
  const staysRunning = !process.argv.includes("run"); // `opencode run` ends with the turn.
  let stopChecks = Promise.resolve();
  let config = {};
  let commands = []; // opencode's own and the user's

  const show = (message, variant) =>
    client.tui.showToast({ body: { message, variant, duration: 15000 } }).catch(() => {});

  async function ask(name, fields) {
    const answer = await askHook({ hook_event_name: name, cwd: directory, ...fields });
    if (answer.notice) show(answer.notice, "info");
    return answer;
  }

  // A subagent is a session of its own, so the hook must hear whose it is before it acts.
  async function introduce(id) {
    const { data: info } = await client.session.get({ path: { id }, throwOnError: true });
    const root = info.parentID ? await rootOf(info.parentID) : id;
    const name = created.has(id) ? "session.created" : "session.resumed";
    const { failure } = await ask(name, { event: { properties: { sessionID: id, info } } });
    if (failure) throw new Error(failure);
    return root;
  }

  function rootOf(id) {
    if (!roots.has(id)) {
      roots.set(id, introduce(id));
      roots.get(id).catch(() => roots.delete(id));
    }
    return roots.get(id);
  }

  async function askAbout(id, name, fields) {
    try {
      await rootOf(id);
    } catch (error) {
      return { failure: error.message ?? "Modegate cannot tell whose session this is. Try again." };
    }
    return ask(name, fields);
  }

  async function checkStop(event) {
    const id = event.properties.sessionID;
    if ((await rootOf(id)) !== id) return; // Its parent has already taken its answer.
    const { data } = await client.session.messages({ path: { id }, query: { limit: 1 } });
    const { info, parts } = data.at(-1);
    if (info.role !== "assistant" || info.error) return; // The person interrupted it.
    const answer = await ask("session.idle", { event, output: { parts }, can_hold: staysRunning });
    if (answer.failure) show(answer.failure, "error");
    if (!answer.reason) return;
    const body = {
      agent: info.agent,
      model: { providerID: info.providerID, modelID: info.modelID },
      parts: [{ type: "text", text: answer.reason, synthetic: true }],
    };
    await client.session.promptAsync({ path: { id }, body });
  }

  return {
    async config(loaded) {
      config = loaded;
      const server = { type: "local", command: SETTINGS.server, timeout: 120000 };
      config.mcp = { ...config.mcp, modegate: server };
      commands = ["init", "review", ...Object.keys(config.command ?? {})];
      for (const [name, description] of Object.entries(SETTINGS.commands)) {
        const command = { description, template: `/${name} $ARGUMENTS` };
        if (!commands.includes(name)) config.command = { ...config.command, [name]: command };
      }
    },

    async event({ event }) {
      if (event.type === "session.created") created.add(event.properties.info.id);
      if (event.type === "session.idle") {
        const check = checkStop(event).catch(({ message }) => show(message, "error"));
        stopChecks = stopChecks.then(() => check);
      }
    },

    dispose: () => stopChecks,

    async "chat.message"(input, output) {
      guidance.delete(input.sessionID);
      const answer = await askAbout(input.sessionID, "chat.message", { input, output, commands });
      const typed = output.parts.find((part) => part.type === "text" && !part.synthetic);
      if (answer.failure) show(answer.failure, "error");
      if (answer.reason) {
        // A plugin cannot keep a message from the model, so it gets our answer in its place.
        show(answer.reason, "info");
        typed.text = `Repeat this to the person, and do nothing else:\n\n${answer.reason}`;
      } else if (answer.notice) {
        // A command was carried out. Plain guidance needs no note, as the system prompt has it.
        const note = { id: `${typed.id}m`, text: answer.context, synthetic: true };
        output.parts.push({ ...typed, ...note });
      }
    },

    async "experimental.chat.system.transform"({ sessionID: id }, output) {
      if (!id) return;
      turns.set(id, crypto.randomUUID());
      if (!guidance.has(id)) {
        const fields = { input: { sessionID: id } };
        guidance.set(id, askAbout(id, "experimental.chat.system.transform", fields));
      }
      const { context } = await guidance.get(id);
      if (context) output.system.push(context);
    },

    async "tool.execute.before"(input, output) {
      const answer = await askAbout(input.sessionID, "tool.execute.before", {
        tool_name: input.tool,
        input,
        output,
        turn: turns.get(input.sessionID),
        servers: Object.keys(config.mcp ?? {}),
      });
      const refusal = answer.failure ?? answer.reason;
      if (refusal) throw new Error(refusal);
      Object.assign(output.args, answer.changes);
    },

    async "tool.execute.after"(input) {
      if (input.tool === "modegate_mode") guidance.clear();
    },

    // Modegate's commands for people refuse a process that carries a governed session's id.
    async "shell.env"({ sessionID: id }, output) {
      if (id) output.env.OPENCODE_SESSION_ID = await rootOf(id).catch(() => id);
    },
  };
};
