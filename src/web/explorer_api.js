// Requests to the server's API.

/** @typedef {Record<string, string | number | boolean | string[]>} Query empty and false values are left out */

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
 * The answer, with the `revision` that it was computed from and the `etag` of its content.
 * @param {string} name
 * @param {Query} query
 * @returns {Promise<any>}
 */
export async function ask(name, query = {}) {
  const reply = await fetch(serverUrl(`api/${name}`, query)).catch(() => {
    throw new Error("the server does not answer");
  });
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(body?.error ?? `the server answered with status ${reply.status}`);
  return { revision: Number(reply.headers.get("Profdb-Revision")), etag: reply.headers.get("ETag"), ...body };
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
