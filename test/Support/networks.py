"""Networks from their usual packages, with random weights: small ones, or as they are used."""

import torch


class Logits(torch.nn.Module):
    def __init__(self, model, **keywords):
        super().__init__()
        self.model, self.keywords = model, keywords

    def forward(self, *inputs):
        return self.model(*inputs, **self.keywords)[0]


def classify(name, size, is_small, **keywords):
    import torchvision

    model = torchvision.models.get_model(name, num_classes=10 if is_small else 1000, **keywords)
    return model, [torch.randn((2, 3, size, size) if is_small else (32, 3, 224, 224))]


def vit(is_small):
    from torchvision.models import VisionTransformer

    if not is_small:
        return classify("vit_b_16", 224, is_small)
    return VisionTransformer(32, 8, 2, 2, 64, 128, num_classes=10), [torch.randn(2, 3, 32, 32)]


SMALL = {"vocab_size": 500, "hidden_size": 128, "intermediate_size": 256}
SMALL |= {"num_hidden_layers": 2, "num_attention_heads": 4}


def bert(is_small):
    import transformers

    config = transformers.BertConfig(
        **(SMALL if is_small else {}), hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
    )
    tokens = torch.randint(500, (2, 24) if is_small else (16, 384))
    lengths = torch.randint(4, tokens.shape[1], (len(tokens), 1))
    mask = (torch.arange(tokens.shape[1]) < lengths).long()
    return Logits(transformers.BertModel(config)), [tokens, mask]


def llama(is_small):
    import transformers

    large = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 8}
    config = transformers.LlamaConfig(
        **(SMALL if is_small else large), num_key_value_heads=2 if is_small else 4
    )
    tokens = torch.randint(500, (2, 24) if is_small else (4, 1024))
    return Logits(transformers.LlamaForCausalLM(config), use_cache=False), [tokens]


def unet(is_small):
    import diffusers

    model = diffusers.UNet2DModel(
        block_out_channels=(32, 64) if is_small else (128, 256),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1 if is_small else 2,
        attention_head_dim=32,
    )
    images = torch.randn((2, 3, 8, 8) if is_small else (16, 3, 64, 64))
    return Logits(model, return_dict=False), [images, torch.randint(1000, (len(images),))]


NETWORKS = {
    "resnet50": lambda is_small: classify("resnet50", 32, is_small),
    "convnext": lambda is_small: classify("convnext_tiny", 32, is_small, stochastic_depth_prob=0.0),
    "efficientnet": lambda is_small: classify("efficientnet_b0", 32, is_small),
    "vit": vit,
    "bert": bert,
    "llama": llama,
    "unet": unet,
}


def build(name, *, is_small):
    """A network for inference, and its inputs. No layer of it is neutral, as some start out."""
    torch.manual_seed(0)
    model, inputs = NETWORKS[name](is_small)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.std() < 1e-5:
                parameter.add_(torch.randn_like(parameter) / 10)
        norms = [x for x in model.modules() if isinstance(x, torch.nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = None
        if norms:
            model.train()(torch.randn(16 if is_small else 2, *inputs[0].shape[1:]))
        for norm in norms:
            norm.momentum = 0.1
    return model.eval(), inputs
