// Making elements, and loading scripts. Text only ever enters a page as text nodes.
// These are classic scripts, which share one scope: modules do not load from file://.
"use strict";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function embeddedJson(parent) {
  return JSON.parse(parent.querySelector(":scope > script").textContent);
}

/** Runs a script, and gives whatever it left in `document.currentScript.data`. */
function loadScript(address) {
  return new Promise((resolve, reject) => {
    const script = html("script", { src: address });
    script.onload = () => resolve(script.data);
    script.onerror = () => reject(new Error(`${address} is missing.`));
    document.head.append(script);
    script.remove();
  });
}

function formatNumber(value) {
  const size = Math.abs(value);
  if (size !== 0 && size < 1e-4) return value.toExponential(1);
  return value.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

function shortened(text, length) {
  return text.length <= length ? text : `${text.slice(0, length - 1)}…`;
}
