"""A driver over nacos-sdk-python 3. It speaks the line protocol of ../README.md."""

import asyncio
import json
import os
import sys

from v2 import nacos
from v2.nacos.utils.net_util import NetUtils

# The SDK has no setting for the address that it reports, and fails on a machine that has only loopback.
NetUtils.get_local_ip = staticmethod(lambda: "127.0.0.1")

# Whatever the SDK prints must stay out of the protocol.
output, sys.stdout = sys.stdout, sys.stderr


def send(**message):
    print(json.dumps(message), file=output, flush=True)


def registration(service, group, instance):
    return nacos.RegisterInstanceParam(
        service_name=service, group_name=group, cluster_name=instance["cluster"], **instance
    )


def describe(hosts):
    fields = {"ip", "port", "weight", "healthy", "ephemeral", "metadata"}
    return [{**host.model_dump(include=fields), "cluster": host.clusterName} for host in hosts]


def require(accepted):
    if not accepted:
        raise RuntimeError("the SDK returned False")


class Driver:
    """Each command is the method of its name, and the command's fields are the arguments."""

    def __init__(self):
        self.settings = None
        self.naming = None
        self.config_service = None
        self.subscriptions = {}

    async def connect(self, servers, namespace="", username=None, password=None):
        self.settings = nacos.ClientConfig(
            ",".join(servers), namespace_id=namespace, username=username, password=password, log_dir="log"
        ).set_cache_dir("cache")
        self.naming = await nacos.NacosNamingService.create_naming_service(self.settings)

    async def register(self, service, group, instance):
        require(await self.naming.register_instance(registration(service, group, instance)))

    async def batchRegister(self, service, group, instances):
        batch = [registration(service, group, instance) for instance in instances]
        param = nacos.BatchRegisterInstanceParam(service_name=service, group_name=group, instances=batch)
        require(await self.naming.batch_register_instances(param))

    async def deregister(self, service, group, instance):
        param = nacos.DeregisterInstanceParam(**registration(service, group, instance).model_dump())
        require(await self.naming.deregister_instance(param))

    async def subscribe(self, listener, service, group, clusters):
        async def on_change(hosts):
            send(listener=listener, value=describe(hosts))

        self.subscriptions[listener] = nacos.SubscribeServiceParam(
            service_name=service, group_name=group, clusters=clusters, subscribe_callback=on_change
        )
        await self.naming.subscribe(self.subscriptions[listener])

    async def unsubscribe(self, listener, **_):
        await self.naming.unsubscribe(self.subscriptions.pop(listener))

    async def listInstances(self, service, group, clusters):
        param = nacos.ListInstanceParam(
            service_name=service, group_name=group, clusters=clusters, subscribe=False, healthy_only=None
        )
        return describe(await self.naming.list_instances(param))

    async def listServices(self, group, page, pageSize):
        param = nacos.ListServiceParam(group_name=group, page_no=page, page_size=pageSize)
        listed = await self.naming.list_services(param)
        return {"count": listed.count, "names": listed.services}

    async def config(self):
        if self.config_service is None:
            self.config_service = await nacos.NacosConfigService.create_config_service(self.settings)
        return self.config_service

    async def publishConfig(self, dataId, group, content, casMd5=""):
        param = nacos.ConfigParam(data_id=dataId, group=group, content=content, cas_md5=casMd5)
        return await (await self.config()).publish_config(param)

    async def getConfig(self, dataId, group):
        return await (await self.config()).get_config(nacos.ConfigParam(data_id=dataId, group=group))

    async def removeConfig(self, dataId, group):
        return await (await self.config()).remove_config(nacos.ConfigParam(data_id=dataId, group=group))

    async def listenConfig(self, listener, dataId, group):
        async def on_change(_namespace, _group, _data_id, content):
            send(listener=listener, value=content)

        await (await self.config()).add_listener(dataId, group, on_change)


async def main():
    driver = Driver()
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        command = json.loads(line)
        command_id, op = command.pop("id"), command.pop("op")
        try:
            send(id=command_id, result=await getattr(driver, op)(**command))
        except Exception as error:
            send(id=command_id, error=f"{type(error).__name__}: {error}")
    # The SDK's background tasks would hold up an ordinary exit.
    os._exit(0)


asyncio.run(main())
