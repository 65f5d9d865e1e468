// What the page shows is kept after the "#" of its address, so that a link, a reload and Back restore it.

class Address {
  #listeners = [];
  #state = new URLSearchParams(location.hash.slice(1));

  constructor() {
    addEventListener("popstate", () => this.#follow(location.hash));
    // The frame that MLflow shows the page in ignores links and has no history, so follow them here.
    addEventListener("click", (event) => {
      const link = event.target.closest("a[href^='#']");
      if (!link || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.#save(link.getAttribute("href"), "pushState");
      this.#follow(link.getAttribute("href"));
    });
  }

  get(key) {
    return this.#state.get(key);
  }

  all(key) {
    return this.#state.getAll(key);
  }

  // A value is a string, a list of strings, or null for none. With `replace`, Back skips the old state.
  set(values, replace = false) {
    const before = String(this.#state);
    for (const [key, value] of Object.entries(values)) {
      this.#state.delete(key);
      for (const each of [value ?? []].flat()) this.#state.append(key, each);
    }
    if (String(this.#state) !== before) this.#save(`#${this.#state}`, replace ? "replaceState" : "pushState");
  }

  // `listener` is called now, and whenever a link or Back changes the address.
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  #follow(hash) {
    this.#state = new URLSearchParams(hash.slice(1));
    for (const listener of this.#listeners) listener();
  }

  #save(hash, method) {
    try {
      history[method](null, "", hash);
    } catch {
      // A sandboxed frame refuses. The page still works, without the history.
    }
  }
}
