"""Puts what the docs audit in the current folder: MiniLM's checkpoint, its ONNX model, and inputs for that."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

# Each word is one token, and each sentence has as many, so no batch is padded.
BATCHES = {
    "sentences.npz": """
        the train to the coast was late again , so we walked home .
        she planted beans and corn along the south wall of the old garden .
        heavy rain closed the mountain road for three days in the early spring .
        the bank raised its interest rate after prices rose faster than anyone expected .
        my phone will not charge unless the cable is held at an angle .
        how long should i leave the bread if the oven runs too hot ?
        the team scored twice in the last ten minutes and won the cup .
        doctors say that regular sleep matters as much as diet and daily exercise .
        the court will hear the case next month , if both sides agree .
        a small number can vanish , and a large one can break everything .
        please send the signed contract back to our office before noon on friday .
        the museum bought two paintings that had been missing since the last war .
    """,
    "others.npz": """
        the children built a boat from wood that they found on the beach .
        our flight was cancelled , and the airline paid for a hotel room .
        where can i find a quiet place to study near the central station ?
        the company plans to open five new stores in the north next year .
        he wrote his first novel at night while working in a steel factory .
        the river floods the lower fields whenever the snow comes down too fast .
        this software update fixed the camera but made the battery drain much faster .
        voters will choose a new mayor in may , after a long campaign .
        add the rice to the pan and stir until the water is gone .
        the telescope found a planet that circles its star once every nine days .
        i would like to return these shoes because they are far too small .
        the band played their old songs , and the whole crowd sang along .
    """,
}

shutil.copyfile(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"), "minilm.safetensors")
shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "minilm.onnx")

tokenizer = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
vocabulary = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
for name, text in BATCHES.items():
    ids = np.array([[vocabulary[word] for word in f"[CLS] {line} [SEP]".split()] for line in text.strip().split("\n")])
    np.savez(name, input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
