<?xml version="1.0"?>
<!-- A server hall's cooling, with made-up numbers. Two of its three chillers are enough. -->
<opsa-mef>
  <define-fault-tree name="cooling">
    <define-gate name="overheats">
      <or>
        <gate name="no-power"/>
        <atleast min="2">
          <gate name="chiller-a"/>
          <gate name="chiller-b"/>
          <gate name="chiller-c"/>
        </atleast>
      </or>
    </define-gate>
    <define-gate name="no-power">
      <and>
        <basic-event name="grid"/>
        <or><basic-event name="generator"/><house-event name="generator-serviced"/></or>
      </and>
    </define-gate>
    <define-gate name="chiller-a">
      <or><basic-event name="compressor-a"/><basic-event name="shared-pump"/></or>
    </define-gate>
    <define-gate name="chiller-b">
      <or><basic-event name="compressor-b"/><basic-event name="shared-pump"/></or>
    </define-gate>
    <define-gate name="chiller-c">
      <or><basic-event name="compressor-c"/><basic-event name="own-pump"/></or>
    </define-gate>
  </define-fault-tree>
  <model-data>
    <define-house-event name="generator-serviced"><constant value="false"/></define-house-event>
    <define-parameter name="compressor"><float value="0.02"/></define-parameter>
    <define-parameter name="pump">
      <exponential><float value="1e-6"/><system-mission-time/></exponential>
    </define-parameter>
    <define-basic-event name="grid"><float value="0.05"/></define-basic-event>
    <define-basic-event name="generator"><float value="0.03"/></define-basic-event>
    <define-basic-event name="compressor-a"><parameter name="compressor"/></define-basic-event>
    <define-basic-event name="compressor-b"><parameter name="compressor"/></define-basic-event>
    <define-basic-event name="compressor-c"><parameter name="compressor"/></define-basic-event>
    <define-basic-event name="shared-pump"><parameter name="pump"/></define-basic-event>
    <define-basic-event name="own-pump"><parameter name="pump"/></define-basic-event>
  </model-data>
</opsa-mef>
