"use strict";
const collator = new Intl.Collator("en", { numeric: true });

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : "least" in heading.dataset;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    const cell = (row) => row.cells[heading.cellIndex];
    const name = (row) => cell(row).querySelector("bdi").textContent;
    const order = (a, b) =>
      "key" in cell(a).dataset ? cell(a).dataset.key - cell(b).dataset.key || 0 : collator.compare(name(a), name(b));
    body.append(...[...body.rows].sort((a, b) => (ascending ? order(a, b) : order(b, a))));
  });
}

for (const filter of document.querySelectorAll(".bar input")) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    for (const row of filter.parentElement.nextElementSibling.tBodies[0].rows) {
      row.hidden = !row.querySelector(".name").textContent.toLowerCase().includes(filter.value.toLowerCase());
    }
  });
}

document.addEventListener("mousemove", (event) => {
  const chart = event.target.closest?.("svg[data-counts]");
  if (!chart) return;
  const counts = chart.dataset.counts.split(",");
  const box = chart.getBoundingClientRect();
  const bar = Math.min(counts.length - 1, Math.floor(((event.clientX - box.left) / box.width) * counts.length));
  const low = Number(chart.closest("table").dataset.low) + bar;
  const span = bar === 0 ? `below 2^${low + 1}` : `from 2^${low}` + (bar + 1 < counts.length ? ` to 2^${low + 1}` : "");
  chart.parentElement.title = `${Number(counts[bar]).toLocaleString("en")} ${span}`;
});
