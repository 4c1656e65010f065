// Enter would otherwise complete `/code` to one of pi's own commands.
const sparingOurCommands = (current) => ({
  async getSuggestions(lines, ...rest) {
    const ours = lines[0].startsWith("/") && Object.hasOwn(SETTINGS.commands, lines[0].slice(1));
    return ours ? null : current.getSuggestions(lines, ...rest);
  },
  applyCompletion: (...all) => current.applyCompletion(...all),
  shouldTriggerFileCompletion: (...all) => current.shouldTriggerFileCompletion?.(...all) ?? true,
});

export default function (pi) {
  let turn; // changes with each request to the model
  let lastMessage;
  let typedNote = ""; // what the agent is to hear of a person's command

  const [command, ...args] = SETTINGS.server;
  pi.registerMcpServer("modegate", { command, args, exposure: "direct", timeout: 120 });

  const session = (ctx) => ({ session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd });
  const note = (content) => ({ customType: "modegate", content, display: false });

  function show(ctx, text, level = "info") {
    if (ctx.hasUI) ctx.ui.notify(text, level);
    else console.error(text);
  }

  async function showMode(ctx) {
    if (!ctx.hasUI) return;
    const text = await run(SETTINGS.status, session(ctx), ctx.cwd, 10).catch(() => "[?]");
    ctx.ui.setStatus("modegate", text || undefined);
  }

  async function ask(ctx, event, fields) {
    const payload = { hook_event_name: event.type, event, ...session(ctx), ...fields };
    const answer = await askHook(payload);
    if (answer.notice) show(ctx, answer.notice);
    if (answer.failure && event.type !== "tool_call") show(ctx, answer.failure, "error");
    return answer;
  }

  pi.on("session_start", async (event, ctx) => {
    if (ctx.hasUI) ctx.ui.addAutocompleteProvider(sparingOurCommands);
    await ask(ctx, event);
    await showMode(ctx);
  });

  pi.on("session_compact", async ({ type }, ctx) => {
    const { context } = await ask(ctx, { type });
    if (context) pi.sendMessage(note(context));
  });

  // Only this event says who wrote a prompt, and it comes before any template is filled in.
  pi.on("input", async ({ type, text, source, streamingBehavior }, ctx) => {
    if (source === "extension") return;
    const commands = pi.getCommands().map(({ name }) => name);
    const { reason, context } = await ask(ctx, { type, prompt: text }, { commands });
    await showMode(ctx);
    if (reason) {
      show(ctx, reason);
      return { action: "handled" };
    }
    if (context && streamingBehavior) pi.sendMessage(note(context));
    else typedNote = context;
  });

  pi.on("before_agent_start", async ({ type }, ctx) => {
    const context = typedNote || (await ask(ctx, { type })).context;
    typedNote = "";
    if (context) return { message: note(context) };
  });

  pi.on("turn_start", () => {
    turn = crypto.randomUUID();
  });

  pi.on("turn_end", async (event, ctx) => {
    lastMessage = event.message;
    await showMode(ctx);
  });

  pi.on("tool_call", async (event, ctx) => {
    const call = { tool_name: event.toolName, turn, can_ask: ctx.hasUI };
    const answer = await ask(ctx, event, call);
    if (answer.decision === "ask") {
      if (!(await ctx.ui.confirm("Modegate", answer.reason))) {
        return { block: true, reason: "The person refused this call. Find another way." };
      }
      const { failure } = await ask(ctx, { ...event, type: "tool_confirmed" }, call);
      if (failure) return { block: true, reason: failure };
    } else if (answer.failure || answer.reason) {
      return { block: true, reason: answer.failure ?? answer.reason };
    }
    Object.assign(event.input, answer.changes);
  });

  pi.on("agent_before_settle", async ({ type, outcome, entries, continue: goesOn }, ctx) => {
    if (outcome !== "completed" || goesOn) return;
    const { reason } = await ask(ctx, { type }, { content: lastMessage?.content });
    if (!reason) return;
    const entry = { type: "custom_message", ...note(reason), display: true };
    return { entries: [...entries, entry], continue: true };
  });
}
