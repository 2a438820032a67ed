// These types describe the parts of DeepSeek Harness 0.1.0-rc.8 that the bundle uses.

export interface Block { type: string; text?: string; [member: string]: unknown }
export interface Schema { name: string; description: string; parameters: object }
export interface Execution { name: string; arguments: any; agent?: Agent; parent?: symbol; signal: AbortSignal }
export interface Result { content: Block[]; isError: boolean }
export interface Decision { kind: string; content?: Block[]; reason?: string }
export interface Assembly { sections: { name: string }[]; tools: Schema[] }
export interface Message { role: string; content: Block[]; source: { kind: string } }
export interface Chunk { type: string; index?: number; block?: Block; blockType?: string; reason?: { kind: string }; [member: string]: unknown }

export interface Definition extends Schema {
  output: { schema: object; render(args: unknown, value: string): Block[] };
  execute(args: unknown, execution: Execution): Promise<string>;
}

export interface Tools {
  register(definition: Definition): () => void;
  restrict(filter: { deny: string[] }): () => void;
  schemas(agent?: Agent): Schema[];
}

export interface Agent { id: string; ctx: { tools: Tools }; session?: { deriveMessages(): Message[] } }

export interface Events {
  "agent/inbox/claimed"(event: { agent: Agent; message: Message }): void;
  "agent/pre-step"(event: { agent: Agent }, next: () => Promise<unknown>): Promise<unknown>;
  "system-prompt/assemble"(assembly: Assembly, context: { agent?: Agent }, next: () => Promise<Assembly>): Promise<Assembly>;
  "tools/pre-execute"(execution: Execution, next: () => Promise<Decision>): Promise<Decision>;
  "tools/post-execute"(execution: Execution, result: Result, next: () => Promise<Decision>): Promise<Decision>;
  "llm/stream"(options: { tools?: Schema[] }, next: () => AsyncIterable<Chunk>): AsyncIterable<Chunk>;
}

export interface Command {
  name: string;
  description: string;
  input: { hint: string };
  handler(invocation: { agent: Agent; rawInput: string }): Promise<{ kind: "success" | "error"; text: string }>;
}

export interface Context {
  tools: Tools;
  systemPrompt: { assemble(context: object): Promise<Assembly> };
  commands: { register(command: Command): void };
  settings: { register(name: string, schema: object, options: { base: object }): { get(): object; watch(changed: () => unknown): void } };
  on<Name extends keyof Events>(name: Name, listener: Events[Name]): void;
  effect(start: () => () => unknown): void;
}
