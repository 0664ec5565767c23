// Brings a page to life: its plots, lists, view pickers, copy buttons and table of contents.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

for (const figure of all("figure.chart")) new Chart(figure);
for (const root of all("[data-trials]")) new RowList(root, new Map(embeddedJson(root)));
for (const root of all("[data-catalogue]")) new RowList(root);

for (const picker of all("[data-view-picker]")) {
  picker.onchange = () => {
    for (const other of all("[data-view-picker]")) other.value = picker.value;
    for (const view of all("[data-view]")) view.hidden = view.dataset.view !== picker.value;
  };
}

for (const quoted of navigator.clipboard ? all("[data-copy]") : []) {
  const text = quoted.textContent;
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  quoted.prepend(html("button", { class: "button", onclick: copy }, "Copy"));
}

function markCurrentSection() {
  const links = all(".contents a");
  const reached = (link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 3;
  const current = links.findLast(reached) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "true" : null;
}
addEventListener("scroll", markCurrentSection, { passive: true });
markCurrentSection();
