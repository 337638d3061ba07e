import { AbstractChat, DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";

/** The class behind useChat, with its state in a plain object in place of React's. */
export class Chat extends AbstractChat {
  /** @type {Array<() => void>} */
  #waiting;

  /**
   * @param {string} id
   * @param {string} token
   * @param {() => string} url the node that a load balancer would pick
   */
  constructor(id, token, url) {
    const waiting = [];
    const changed = () => waiting.splice(0).forEach((wake) => wake());
    let status = "ready";
    const state = {
      get status() {
        return status;
      },
      set status(next) {
        status = next;
        changed();
      },
      error: undefined,
      messages: [],
      snapshot: structuredClone,
      popMessage: () => state.messages.pop(),
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      replaceMessage(index, message) {
        state.messages[index] = structuredClone(message);
        changed();
      },
    };
    const transport = new DefaultChatTransport({
      api: "/v1/ui-chat/acme%2Fsupport",
      headers: { authorization: `Bearer ${token}` },
      fetch: (path, init) => fetch(url() + path, init),
    });
    super({ id, state, transport, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
    this.#waiting = waiting;
  }

  /** The last message's text, if that is an answer. */
  get answer() {
    const parts = this.lastMessage?.role === "assistant" ? this.lastMessage.parts : [];
    return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  }

  get tool() {
    return this.lastMessage.parts.find((part) => part.type === "dynamic-tool");
  }

  /** @param {() => boolean} condition */
  async until(condition) {
    while (!condition()) {
      if (this.error) throw this.error;
      await new Promise((wake) => this.#waiting.push(wake));
    }
  }
}
