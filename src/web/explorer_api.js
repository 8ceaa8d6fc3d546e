// Requests to the server's API.

/** @typedef {Record<string, string | number | boolean | string[]>} Query empty and false values are left out */

/** @type {Query} while the view is still: the server's moment that every query is about */
let heldMoment = {};
/** @type {Map<string, Promise<any>>} by address, so that parts of the page which ask the same share one request */
const underWay = new Map();

/** A request that began before a change may not show it, so none is shared across one. */
export function forgetRequests() {
  underWay.clear();
}

/** @param {boolean} isStill whether later queries are to see the warehouse and the clock as they are now */
export async function holdStill(isStill) {
  const { now, last_profile } = isStill ? await fetchAnswer(serverUrl("api/moment")) : { now: "", last_profile: 0 };
  heldMoment = { now, last_profile };
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function queryUrl(path, query) {
  return serverUrl(path, { ...query, ...heldMoment });
}

/**
 * A path beside the page's own, which a proxy may have put in a folder.
 * @param {string} path
 * @param {Query} query
 */
export function serverUrl(path, query = {}) {
  const url = new URL(path, location.origin + location.pathname);
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value].flat()) if (item) url.searchParams.append(name, String(item));
  }
  return url.href;
}

/**
 * The answer, with the `etag` of its content.
 * @param {string} name
 * @param {Query} query
 * @returns {Promise<any>}
 */
export function ask(name, query = {}) {
  const url = queryUrl(`api/${name}`, query);
  const answer = underWay.get(url) ?? fetchAnswer(url).finally(() => underWay.delete(url));
  underWay.set(url, answer);
  return answer;
}

/** @param {string} url */
async function fetchAnswer(url) {
  const reply = await fetch(url).catch(() => {
    throw new Error("the server does not answer");
  });
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(body?.error ?? `the server answered with status ${reply.status}`);
  return { etag: reply.headers.get("ETag"), ...body };
}

/** Runs one task at a time. Of those that come meanwhile only the last runs, so a drag never builds a queue. */
export class Latest {
  /** @param {(isBusy: boolean, error?: Error) => void} report */
  constructor(report) {
    this.report = report;
    this.key = "";
    this.isRunning = false;
    /** @type {(() => Promise<void>) | null} */
    this.next = null;
  }

  /**
   * @param {unknown} inputs nothing runs while these are the same as the last task's, unless that failed
   * @param {() => Promise<void>} task
   */
  async run(inputs, task) {
    const key = JSON.stringify(inputs);
    if (key === this.key) return;
    [this.key, this.next] = [key, task];
    if (this.isRunning) return;
    this.isRunning = true;
    this.report(true);
    let failure;
    while (this.next) {
      const current = this.next;
      this.next = null;
      failure = await current().catch((error) => error);
    }
    this.isRunning = false;
    if (failure) this.key = "";
    this.report(false, failure || undefined);
  }
}
