# %% [markdown]
# # A search encoder
#
# A search returns its nearest item however odd the query is. This tutorial makes a search of support messages decline
# the queries that it cannot answer. It needs `pip install ".[torch]"`, and downloads all-MiniLM-L6-v2.
#
# ## Embed some messages
#
# The messages are made from templates. Those labelled `other` have no answer in the gallery, which is the set of items
# to search.

# %%
from itertools import product

import numpy as np
from sentence_transformers import SentenceTransformer

import deadreckon as dr

requests = {
    "refund": ["I want my money back", "please refund my order", "can I be reimbursed", "I was charged twice"],
    "delivery": ["where is my parcel", "my order has not arrived", "when will it ship", "the courier never came"],
    "login": ["I forgot my password", "I cannot sign in", "my account is locked", "reset my password"],
    "other": ["what is the capital of Peru", "tell me a joke"],
}
openings = ["", "Hello, ", "Hi there, ", "Sorry, ", "Quick one: ", "Good morning, "]
endings = ["", ", thanks", ", please help", ". Any ideas?", ", cheers"]
rows = []
for label in requests:
    rows += [("".join(parts), label) for parts in product(openings, requests[label], endings)]
texts, labels = np.random.default_rng(0).permutation(rows).T

encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
messages = dr.Outputs(embeddings=encoder.encode(texts.tolist()), labels=labels, texts=texts)
gallery = messages.take(np.flatnonzero(labels[:150] != "other"))
labelled_queries = messages.take(slice(150, None))

# %% [markdown]
# ## Calibrate the search
#
# Labelled queries set the threshold. With 90% confidence, the best match is then wrong for at most 3% of the accepted
# queries, as long as new queries are like these.

# %%
search = dr.embeddings.SafeSearch().fit(gallery).calibrate(labelled_queries, max_risk=0.03, coverage=0.8)
search.save("support.search")

queries = ["Hi, where's my parcel?", "How do volcanoes form?"]
found = search.search(encoder.encode(queries), k=3)
answers = np.where(found.accepted, gallery.label_names[found.positions[:, 0]], "declined").tolist()
print(answers)

# %% [markdown]
# It prints `['delivery', 'declined']`. Next, [measure the encoder and its uncertainty](../docs/embeddings.md).
