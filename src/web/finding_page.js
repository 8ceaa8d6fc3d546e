// The report's page for one finding.

import { html } from "./dom.js";
import { FindingView } from "./finding_view.js";
import { findingFacts, findingTitle } from "./findings.js";
import { embeddedData, pageHeader } from "./page.js";
import { reportFooter } from "./report.js";

/**
 * @param {import("./finding_view.js").Evidence & {finding: import("./findings.js").Finding, title: string,
 *   service_page: string | null}} data
 */
function showFinding(data) {
  const { finding, service_page } = data;
  const view = new FindingView();
  const trail = [
    html("a", { href: "index.html" }, data.title),
    " › ",
    html(service_page ? "a" : "span", { href: service_page }, finding.service),
    " › ",
    findingTitle(finding.function),
  ];
  const header = pageHeader(trail, findingFacts(finding));
  document.body.append(html("main", { class: "report" }, header, view.element, reportFooter()));
  view.show(data);
}

showFinding(embeddedData());
