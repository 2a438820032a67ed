// The official suite expects a server to have these tools, prompts and resources, under exactly these names.

/** @typedef {Record<string, any>} Json */
/** @typedef {{method: string, params: Json}} Question */

/** @type {(text: string) => Json} */
export const text = (text) => ({ type: "text", text });
/** @type {(uri: string) => Json} */
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const image = { type: "image", mimeType: "image/png", data: pixel };

/** @type {Record<string, Json>} */
export const fixedResults = {
  test_simple_text: { content: [text("Plain text.")] },
  test_image_content: { content: [image] },
  test_audio_content: { content: [{ type: "audio", mimeType: "audio/wav", data: btoa("RIFF") }] },
  test_embedded_resource: { content: [embedded("test://embedded-resource")] },
  test_multiple_content_types: { content: [text("Three kinds."), image, embedded("test://mixed-content-resource")] },
  test_error_handling: { isError: true, content: [text("It failed, as it should.")] },
};

/** @type {(properties: Json) => Question} */
const form = (properties) => ({
  method: "elicitation/create",
  params: { message: "Fill this in.", requestedSchema: { type: "object", properties } },
});
const name = form({ name: { type: "string" } });
const sampling = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("Say something.") }], maxTokens: 100 },
};
const roots = { method: "roots/list", params: {} };
const options = ["option1", "option2", "option3"];
const titled = ["value1", "value2", "value3"].map((value) => ({ const: value, title: value }));

/**
 * The tools and prompts that ask the client, each with its rounds of questions.
 * @type {Record<string, Record<string, Question>[]>}
 */
export const rounds = {
  test_sampling: [{ sampling }],
  test_missing_capability: [{ sampling }],
  test_elicitation: [{ user: form({ username: { type: "string" }, email: { type: "string" } }) }],
  test_streaming_elicitation: [{ name }],
  test_elicitation_sep1034_defaults: [
    {
      defaults: form({
        name: { type: "string", default: "John Doe" },
        age: { type: "integer", default: 30 },
        score: { type: "number", default: 95.5 },
        status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
        verified: { type: "boolean", default: true },
      }),
    },
  ],
  test_elicitation_sep1330_enums: [
    {
      enums: form({
        untitledSingle: { type: "string", enum: options },
        titledSingle: { type: "string", oneOf: titled },
        legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: options },
        untitledMulti: { type: "array", items: { type: "string", enum: options } },
        titledMulti: { type: "array", items: { anyOf: titled } },
      }),
    },
  ],
  test_input_required_result_elicitation: [{ user_name: name }],
  test_input_required_result_sampling: [{ capital_question: sampling }],
  test_input_required_result_list_roots: [{ client_roots: roots }],
  test_input_required_result_request_state: [{ confirm: form({ ok: { type: "boolean" } }) }],
  test_input_required_result_multiple_inputs: [{ user_name: name, greeting: sampling, client_roots: roots }],
  test_input_required_result_multi_round: [{ step1: name }, { step2: form({ color: { type: "string" } }) }],
  test_input_required_result_tampered_state: [{ confirm: name }],
  test_input_required_result_capabilities: [{ user_name: name, greeting: sampling }],
  test_input_required_result_prompt: [{ user_context: form({ context: { type: "string" } }) }],
};

/** @type {Record<string, (args: Json) => Json[]>} */
export const prompts = {
  test_simple_prompt: () => [text("A prompt.")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`Given ${arg1} and ${arg2}.`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text("Read it.")],
  test_prompt_with_image: () => [image, text("Look at it.")],
  test_input_required_result_prompt: () => [text("A prompt after a question.")],
};

/** @type {Record<string, Json>} */
export const resources = {
  "test://static-text": { mimeType: "text/plain", text: "A text." },
  "test://static-binary": { mimeType: "image/png", blob: pixel },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched." },
};
