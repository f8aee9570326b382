import torch
import torchvision


def seeded_network(name):
    torch.manual_seed(1)
    if name == "vgg16":
        network = torch.nn.ModuleDict(
            {"features": torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])}
        )
    else:
        network = getattr(torchvision.models, name)()
    return seeded_norms(network)


def seeded_norms(network):
    """With batch norms that do something."""
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
        if isinstance(module, torch.nn.BatchNorm2d):
            for values, low, high in (
                (module.weight, 0.4, 0.8),
                (module.bias, -0.2, 0.2),
                (module.running_mean, -0.2, 0.2),
                (module.running_var, 0.5, 1.5),
            ):
                torch.nn.init.uniform_(values, low, high)
    return network.eval().requires_grad_(False)


def trunk_of(network):
    return network.features if hasattr(network, "features") else torch.nn.Sequential(*list(network.children())[:-2])
