// A list that is filtered, searched and paged: the trials of a page's models, or a catalogue.
// The trials page keeps its choices in the address, as in #model=x&rung=3&outcome=wrong&page=2.
"use strict";

const TYPING_PAUSE_MS = 250;

class RowList {
  /** `models` maps labels to bundles. Without it, `root` names its catalogue. */
  constructor(root, models = null) {
    this.root = root;
    this.models = models;
    this.perPage = models ? 25 : 10;
    this.chosen = new URLSearchParams(models ? location.hash.slice(1) : "");
    this.turn = 0; // rises with each change, so that slow work for an earlier one is dropped
    this.filters = html("div", { class: "filters" });
    this.list = html("div", { class: "list" });
    this.pagers = (models ? [0, 1] : [0]).map(() => html("div", { class: "pager" }));
    root.append(this.filters, this.pagers[0], this.list, ...this.pagers.slice(1));
    if (models) {
      addEventListener("hashchange", () => {
        this.chosen = new URLSearchParams(location.hash.slice(1));
        this.show({ redrawFilters: true });
      });
    }
    this.show();
  }

  choose(key, value) {
    if (key !== "page") ["page", "row"].forEach((other) => this.chosen.delete(other));
    if (value === "") this.chosen.delete(key);
    else this.chosen.set(key, value);
    if (this.models) history.replaceState(null, "", `#${this.chosen}`);
    return this.show();
  }

  get model() {
    return this.models.has(this.chosen.get("model")) ? this.chosen.get("model") : this.models.keys().next().value;
  }

  async show({ redrawFilters = false } = {}) {
    const turn = ++this.turn;
    const isCurrent = () => turn === this.turn;
    this.root.setAttribute("aria-busy", "true");
    try {
      const address = this.models ? `${this.models.get(this.model)}/rows` : this.root.dataset.catalogue;
      const source = this.source?.address === address ? this.source : await Source.open(address);
      if (!isCurrent()) return;
      if (source !== this.source || redrawFilters) this.drawFilters((this.source = source).index);
      const rows = await this.matchingRows(isCurrent);
      if (!isCurrent()) return;
      const pages = Math.max(1, Math.ceil(rows.length / this.perPage));
      const page = Math.min(pages, Math.max(1, parseInt(this.chosen.get("page")) || 1));
      const shown = await Promise.all(rows.slice((page - 1) * this.perPage, page * this.perPage).map((row) => source.row(row)));
      if (!isCurrent()) return;
      this.list.replaceChildren(...shown.map((row) => rowNode(row, !!this.models)));
      if (rows.length === 1) this.list.firstChild.open = true;
      this.drawPagers(rows.length, page, pages);
    } catch (error) {
      if (!isCurrent()) return;
      const advice = `${error.message} If the report was rebuilt, reload this page.`;
      this.list.replaceChildren(html("p", { class: "notice failed" }, advice));
    }
    this.root.setAttribute("aria-busy", "false");
  }

  /** Remembered, so that turning a page does not search again. */
  async matchingRows(isCurrent) {
    const key = JSON.stringify([this.source.address, [...this.chosen].filter(([name]) => name !== "page")]);
    if (this.matches?.key === key) return this.matches.rows;
    let rows = this.source.select(this.chosen);
    const proceed = (share) => {
      if (isCurrent()) this.pagers[0].replaceChildren(html("output", {}, `Searching… ${Math.round(100 * share)}%`));
      return isCurrent();
    };
    if (this.chosen.get("text")) rows = await this.source.search(rows, this.chosen.get("text"), proceed);
    if (rows) this.matches = { key, rows };
    return rows;
  }

  menu(key, label, values, unchosen) {
    const current = key === "model" ? this.model : (this.chosen.get(key) ?? "");
    const spoken = (value) => shortened(key === "status" ? value.replace("_", " ") : value, 100);
    // A value that only another model has stays in sight, since it is why nothing matches.
    const options = [...new Set([...(unchosen ? [""] : []), ...values, current])];
    const select = html(
      "select",
      { name: key, class: unchosen && current && "chosen" },
      options.map((value) => html("option", { value, selected: value === current }, value ? spoken(value) : unchosen)),
    );
    select.onchange = () => {
      select.classList.toggle("chosen", !!unchosen && select.value !== "");
      this.choose(key, select.value);
    };
    return html("label", { class: key === "model" && "wide" }, shortened(label, 40), select);
  }

  drawFilters({ filters, scores }) {
    const natural = new Intl.Collator("en", { numeric: true }).compare;
    const search = html("input", { type: "search", name: "text", placeholder: "Any text", value: this.chosen.get("text") });
    search.oninput = () => {
      clearTimeout(this.typing);
      this.root.setAttribute("aria-busy", "true");
      this.typing = setTimeout(() => this.choose("text", search.value), TYPING_PAUSE_MS);
    };
    const menus = filters
      .filter(({ key, values }) => values.length > 1 || this.chosen.has(key))
      .map(({ key, label, values, order }) => this.menu(key, label, order ?? values.toSorted(natural), "all"));
    if (this.models) menus.unshift(this.menu("model", "model", [...this.models.keys()], null));
    if (scores) menus.push(this.menu("order", "order", ["worst first", "best first"], "as run"));
    const focused = this.filters.contains(document.activeElement) && document.activeElement.name;
    this.filters.replaceChildren(...menus, html("label", { class: "search" }, "search", search));
    [...this.filters.querySelectorAll("select")].find((select) => select.name === focused)?.focus();
  }

  drawPagers(matching, page, pages) {
    const { count } = this.source.index;
    const noun = this.models ? (count === 1 ? "trial" : "trials") : count === 1 ? "entry" : "entries";
    const tally = `${matching === count ? "" : `${formatNumber(matching)} of `}${formatNumber(count)} ${noun}`;
    const go = async (target, pager, name) => {
      await this.choose("page", target);
      if (this.root.getBoundingClientRect().top < 0) this.root.scrollIntoView();
      pager.querySelector(`[name=${name}]`)?.focus({ preventScroll: true });
    };
    const clear = () => {
      this.chosen = new URLSearchParams(this.models ? { model: this.model } : {});
      if (this.models) history.replaceState(null, "", `#${this.chosen}`);
      this.show({ redrawFilters: true });
    };
    for (const [place, pager] of this.pagers.entries()) {
      const step = (name, target) =>
        html("button", { class: "button", name, disabled: target < 1 || target > pages, onclick: () => go(target, pager, name) }, name);
      const onchange = ({ target }) => go(target.value, pager, "page");
      const number = html("input", { type: "number", name: "page", min: 1, max: pages, value: page, "aria-label": "Page", onchange });
      pager.hidden = place > 0 && pages === 1;
      pager.replaceChildren(html("output", {}, tally));
      if (matching < count && place === 0) pager.append(html("button", { class: "button", onclick: clear }, "Clear filters"));
      if (pages > 1) pager.append(step("Previous", page - 1), number, `of ${formatNumber(pages)}`, step("Next", page + 1));
    }
  }
}
