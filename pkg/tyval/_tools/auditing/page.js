"use strict";
const table = document.querySelector("table");
const rows = [...table.tBodies[0].rows];
const described = (row) => row.cells[1].textContent;
const bare = (row) => row.querySelector("bdi").textContent;
const collator = new Intl.Collator("en", { numeric: true });

for (const button of table.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const column = heading.cellIndex;
    const worstIsLeast = column < 2 || /SNR|min/.test(button.textContent);
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : worstIsLeast;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    const key = (row) => Number(row.cells[column].dataset.key);
    const order = (a, b) => (column === 1 ? collator.compare(bare(a), bare(b)) : key(a) - key(b) || 0);
    table.tBodies[0].append(...rows.sort((a, b) => (ascending ? order(a, b) : order(b, a))));
  });
}

const filter = document.querySelector("input");
filter.hidden = false;
filter.addEventListener("input", () => {
  for (const row of rows) row.hidden = !described(row).toLowerCase().includes(filter.value.toLowerCase());
});

table.addEventListener("mousemove", (event) => {
  const chart = event.target.closest("svg[data-counts]");
  if (!chart) return;
  const counts = chart.dataset.counts.split(",");
  const box = chart.getBoundingClientRect();
  const bar = Math.min(counts.length - 1, Math.floor(((event.clientX - box.left) / box.width) * counts.length));
  const low = Number(table.dataset.low) + bar;
  const span = bar === 0 ? `below 2^${low + 1}` : `from 2^${low}` + (bar + 1 < counts.length ? ` to 2^${low + 1}` : "");
  chart.parentElement.title = `${Number(counts[bar]).toLocaleString("en")} ${span}`;
});
