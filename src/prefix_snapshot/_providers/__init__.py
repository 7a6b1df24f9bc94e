"""Wire formats and providers' cache rules. `parsing` turns an exchange into a model, a reply and its prompts."""
