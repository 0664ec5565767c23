// Talks to the server, and keeps trying while it is away: sending a vote twice is harmless.

const RETRY_MS = 1500;
const invitation = new URLSearchParams(location.search).get("invitation");
const rater = localStorage.getItem("rater") ?? newRater();

export class Refusal extends Error {}

export function newRater() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  localStorage.setItem("rater", Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
  return localStorage.getItem("rater");
}

// Posts `body` if there is one. `onTrouble` hears of each failed attempt.
export async function request(path, { body, as = "json", onTrouble }) {
  const headers = { "Arena-Rater": rater, "Content-Type": "application/json" };
  if (invitation) headers.Authorization = `Bearer ${invitation}`;
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  for (;;) {
    try {
      const response = await fetch(`api/${path}`, { headers, ...options });
      if (response.ok) return await response[as]();
      if (response.status < 500) throw new Refusal(await response.text());
      onTrouble("The Arena has a fault. Trying again…");
    } catch (error) {
      if (error instanceof Refusal) throw error;
      onTrouble("The Arena cannot be reached. Keep this page open: trying again…");
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
