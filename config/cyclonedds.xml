<?xml version="1.0" encoding="UTF-8"?>
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <MaxMessageSize>65500B</MaxMessageSize>
    </General>
    <Internal>
      <!-- Only `max`: a `min` above the kernel's rmem_max would abort the node. -->
      <SocketReceiveBufferSize max="32MB"/>
    </Internal>
  </Domain>
</CycloneDDS>
